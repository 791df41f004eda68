"""What both of MHCG's experiments do: play games and caption photos, each only once."""

import dataclasses
import hashlib
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from polycaption.core._photos import Photo
from polycaption.core.experiments._journal import Journal, fingerprint
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._events import Event
from polycaption.core.mhcg._game import Game
from polycaption.core.mhcg._run import AGENTS, EVENTS, read_events, record
from polycaption.core.mhcg._settings import AFTER_GAME, GameSettings, Proposing
from polycaption.core.mhcg._store import load_agent, network_tensors


class Captioner(Protocol):
    def best_captions(self, photos: Sequence[Photo], settings: Proposing | None = None) -> list[str]: ...


@dataclasses.dataclass(frozen=True)
class Entrant:
    """A row of a table."""

    key: list[object]
    """All that its captions depend on, besides `proposing`."""
    make: Callable[[], Captioner]
    proposing: Proposing


def entrant(agent: Agent, settings: GameSettings) -> Entrant:
    return Entrant([agent_key(agent)], lambda: agent, settings.proposing.after_game)


def agent_key(agent: Agent) -> str:
    digest = hashlib.sha256(repr(agent.memory.captions).encode())
    for tensor in [*network_tensors(agent.networks).values(), *([agent.names.totals] if agent.names else [])]:
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def photos_key(photos: Sequence[Path]) -> str:
    return fingerprint([hashlib.sha256(photo.read_bytes()).hexdigest() for photo in photos])


def captions_of(journal: Journal, who: Entrant, photos: Sequence[Path]) -> list[str]:
    key = ["captions", who.key, photos_key(photos), who.proposing.model_dump()]
    return journal.once(key, lambda: who.make().best_captions(photos, who.proposing))


def relative_time(who: Entrant, baseline: Agent, photos: Sequence[Path], pairs: int = 3) -> float:
    """The time to caption `photos` over the `baseline`'s: the median of paired runs, after one that warms up."""

    def seconds(captioner: Captioner, chunk: Sequence[Path]) -> float:
        start = time.perf_counter()
        captioner.best_captions(chunk, who.proposing)
        return time.perf_counter() - start

    own = who.make()
    ratios = [
        seconds(own, photos[i :: pairs + 1]) / seconds(baseline, photos[i :: pairs + 1]) for i in range(pairs + 1)
    ]
    return sorted(ratios[1:])[pairs // 2]


def played(
    journal: Journal, name: str, photos: Sequence[Path], agents: Sequence[Agent], settings: GameSettings, rounds: int
) -> tuple[list[Agent], list[Event]]:
    """The agents after a game and its events. It is an ordinary run, in the experiment's runs/, under the `name` of
    the first row that needs it. Rows that differ only in how they caption afterwards share one."""
    rules = settings.model_dump(mode="json", exclude={"proposing": set(AFTER_GAME)})
    key = fingerprint([list(map(agent_key, agents)), photos_key(photos), rules, rounds])[:8]
    runs = journal.folder("runs")
    folder = next(runs.glob(f"[!.]*-{key}"), runs / f"{name}-{key}")
    game = Game._between(photos, agents, settings)
    if not (folder / AGENTS).exists():
        deque(record(game, rounds, folder, resume=True), maxlen=0)
    return [load_agent(folder / AGENTS / own) for own in game._now.agents], read_events(folder / EVENTS)


def changed(settings: GameSettings, changes: dict[str, Any]) -> GameSettings:
    """`changes` may reach into the groups of settings: {"learning": {"epochs": 1}}."""
    values = settings.model_dump()
    return GameSettings.model_validate(
        values | {name: values[name] | new if isinstance(new, dict) else new for name, new in changes.items()}
    )
