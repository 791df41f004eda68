"""Algorithm 1, as a stream of events that can be taken one at a time."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

import torch
from pydantic import ValidationError

from polycaption.core._device import seeded
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._photos import Location, find_photos
from polycaption.core._progress import report, track
from polycaption.core.mhcg._acceptance import judge
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._events import Event, Judgement, Learned, RoundSummary, Start
from polycaption.core.mhcg._learning import learn
from polycaption.core.mhcg._settings import GameSettings, Rule
from polycaption.core.mhcg._store import load_agent, save_agent

DEFAULT_AGENTS = ("coco-a", "coco-b")
_CHUNK = 32  # photos whose proposals are made and scored together

_Move = Callable[[], Event | None]


class Game:
    """A Metropolis-Hastings captioning game between `agents` on `images`: a folder, or several photos or folders.

    `rule` is "mh" (equation 3), "always" (fine-tuning) or "never". A `temperature` above 1 softens the ratio.
    The same arguments give the same events on one machine, whether they are taken by step or by round.
    """

    def __init__(
        self,
        images: Location | Sequence[Location],
        agents: Sequence[Location] = DEFAULT_AGENTS,
        *,
        rule: Rule = "mh",
        temperature: float = 1.0,
        seed: int = 0,
    ) -> None:
        try:
            self._settings = GameSettings(rule=rule, temperature=temperature, seed=seed)
        except ValidationError as error:
            raise PolycaptionError(cause(error)) from error
        self._images = tuple(map(str, find_photos(_several(images))))
        if not self._images or len(_several(agents)) < 2:
            raise PolycaptionError("a game needs at least one photo and two agents")
        self._agents = _named_apart([load_agent(agent) for agent in agents])
        self._generator = seeded(seed)
        self._z: dict[str, torch.Tensor] = {}
        self._held: dict[str, list[str]] = {}
        self._round = 0
        self._verdicts: dict[str, list[bool]] = {}
        self._joint: dict[str, float] = {}
        self._moves: deque[_Move] = deque([self._start])

    def step(self) -> Judgement:
        """Play on to the next judgement, through the end of a round if it comes first."""
        return next(event for event in self.events() if isinstance(event, Judgement))

    def play_round(self) -> list[Event]:
        """Play to the end of the round, learning included. The last event is the round's summary."""
        played = []
        for event in self.events():
            played.append(event)
            if isinstance(event, RoundSummary):
                break
        return played

    def events(self) -> Iterator[Event]:
        """The events from here on, without end. The game advances only as far as they are taken."""
        while True:
            if not self._moves:
                self._plan_round()
            move, chance = self._moves.popleft(), self._generator.get_state()
            try:
                event = move()
            except BaseException:  # a move changes the game last, so one that was interrupted can be made again
                self._moves.appendleft(move)
                self._generator.set_state(chance)
                raise
            if event:
                yield event

    @property
    def captions(self) -> dict[str, dict[str, str]]:
        """The caption that each agent holds now: `captions[agent][image]`. Empty before the first event."""
        return {name: dict(zip(self._images, held, strict=True)) for name, held in self._held.items()}

    def save_agents(self, folder: Location) -> None:
        """Write each agent, with what it has learned so far, to `folder`/NAME."""
        for name, agent in self._agents.items():
            save_agent(agent, Path(folder) / name)

    def _start(self) -> Start:
        """Lines 3 to 7. The image side is frozen, so this perception serves every round."""
        self._z = {name: agent.perceive(self._images) for name, agent in self._agents.items()}
        held = {name: self._agents[name].describe(self._z[name]) for name in track("First captions", list(self._z))}
        joint = self._joint_log_likelihood(held)
        self._held = held
        captions = {name: tuple(its) for name, its in held.items()}
        return Start(self._images, self._settings.model_dump(mode="json"), captions, joint)

    def _plan_round(self) -> None:
        """Lines 8 to 25: each speaks to the other about every photo, then each learns."""
        self._round += 1
        self._verdicts = {name: [] for name in self._agents}
        for speaker, listener in itertools.permutations(self._agents, 2):
            self._moves += [partial(self._propose, speaker, listener, i) for i in range(0, len(self._images), _CHUNK)]
        self._moves += [self._measure, *(partial(self._learn, name) for name in self._agents), self._summarise]

    def _propose(self, speaker: str, listener: str, first: int) -> None:
        """Line 12 for a chunk of photos. No proposal depends on a verdict, so they can all be made ahead."""
        task = f"Round {self._round}: {speaker} speaks"
        report(task, first, len(self._images))
        proposing = self._settings.proposing
        chunk = range(first, min(first + _CHUNK, len(self._images)))
        photos = [photo for photo in chunk for _ in proposing.temperatures]
        temperatures = proposing.temperatures * len(chunk)
        proposals = self._agents[speaker].propose(self._z[speaker][photos], temperatures, proposing, self._generator)

        offered = list(zip(photos, proposals, strict=True))
        pairs = list(dict.fromkeys([*offered, *((photo, self._held[listener][photo]) for photo in chunk)]))
        scores = self._agents[listener].score(self._z[listener][[p for p, _ in pairs]], [c for _, c in pairs])
        log_p = dict(zip(pairs, scores, strict=True))
        report(task, chunk.stop, len(self._images))
        self._moves.extendleft(partial(self._judge, speaker, listener, *offer, log_p) for offer in reversed(offered))

    def _judge(
        self, speaker: str, listener: str, photo: int, proposal: str, log_p: dict[tuple[int, str], float]
    ) -> Judgement:
        """Lines 14 to 20."""
        current = self._held[listener][photo]
        new, old = log_p[photo, proposal], log_p[photo, current]
        u = torch.rand((), dtype=torch.float64, generator=self._generator).item()
        r, accepted = judge(new, old, u, self._settings.temperature, self._settings.rule)
        event = Judgement(
            self._round, self._images[photo], speaker, listener, proposal, current, new, old, r, u, accepted
        )
        self._held[listener][photo] = event.held
        self._verdicts[listener].append(accepted)
        return event

    def _measure(self) -> None:
        self._joint = self._joint_log_likelihood(self._held)

    def _learn(self, name: str) -> Learned:
        """Line 25."""
        settings = self._settings
        agent, *losses = learn(self._agents[name], self._z[name], self._held[name], settings.learning, self._generator)
        record = {
            "step": "game round",
            "with": [other for other in self._agents if other != name],
            "photos": len(self._images),
            "rule": settings.rule,
            "seed": settings.seed,
        }
        self._agents[name] = dataclasses.replace(agent, history=(*agent.history, record))
        return Learned(self._round, name, *losses)

    def _summarise(self) -> RoundSummary:
        return RoundSummary(self._round, {name: fmean(its) for name, its in self._verdicts.items()}, self._joint)

    def _joint_log_likelihood(self, held: dict[str, list[str]]) -> dict[str, float]:
        return {
            holder: sum(fmean(agent.score(self._z[name], captions)) for name, agent in self._agents.items())
            for holder, captions in held.items()
        }


def _several(locations: Location | Sequence[Location]) -> Sequence[Location]:
    return locations if isinstance(locations, Sequence) and not isinstance(locations, str) else [locations]


def _named_apart(agents: list[Agent]) -> dict[str, Agent]:
    """By name; a second "coco-a" becomes "coco-a-2"."""
    named: dict[str, Agent] = {}
    for agent in agents:
        names = itertools.chain([agent.name], (f"{agent.name}-{n}" for n in itertools.count(2)))
        name = next(name for name in names if name not in named)
        named[name] = dataclasses.replace(agent, name=name)
    return named
