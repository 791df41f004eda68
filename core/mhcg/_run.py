"""A game written to a folder as it is played."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path

from polycaption.core._files import require_unused
from polycaption.core.mhcg._events import Event, RoundSummary
from polycaption.core.mhcg._game import Game


def record(game: Game, rounds: int, folder: Path) -> Iterator[RoundSummary]:
    """Play `rounds` rounds of a new game into `folder`/events.jsonl, then save its agents in `folder`/agents."""
    require_unused(folder)
    events = game.events()
    start = next(events)  # before anything is written, so that a game which cannot start leaves no folder
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "events.jsonl").open("w", encoding="utf-8", buffering=1) as log:
        log.write(_line(start))
        for event in events:
            log.write(_line(event))
            if isinstance(event, RoundSummary):
                yield event
                if event.round == rounds:
                    break
    game.save_agents(folder / "agents")


def _line(event: Event) -> str:
    return json.dumps(dataclasses.asdict(event)) + "\n"
