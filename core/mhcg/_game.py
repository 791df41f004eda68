"""Algorithm 1, as a stream of events that can be taken one at a time."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Self

import torch

from polycaption.core import _processes
from polycaption.core._device import seeded
from polycaption.core._errors import PolycaptionError
from polycaption.core._photos import Location, find_photos
from polycaption.core._progress import report, track
from polycaption.core.mhcg._acceptance import judge
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._events import Event, Judgement, Learned, RoundSummary, Start
from polycaption.core.mhcg._learning import learn, learn_to_see
from polycaption.core.mhcg._listener import Listener
from polycaption.core.mhcg._pointing import Sight, after_pointing, sight_of
from polycaption.core.mhcg._position import Position
from polycaption.core.mhcg._settings import GameSettings, Preset, Rule, Teacher, game_settings
from polycaption.core.mhcg._store import load_agent, save_agent

DEFAULT_AGENTS = ("coco-a", "coco-b")
_CHUNK = 64  # photos whose proposals are made and scored together

_Move = Callable[[], Event | None]


class Game:
    """A Metropolis-Hastings captioning game between `agents` on `images`: a folder, or several photos or folders.

    `rule` is "mh" (equation 3), "always" (fine-tuning) or "never". A `temperature` above 1 softens the ratio.
    The `preset` "paper" learns by the paper's Table 2; "fluent" is another name for "default".
    With `learn_images`, the image side learns too. A `teacher`, "blip" or "hbop", speaks to every agent and never
    listens; with one, a single agent can play.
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
        preset: Preset = "default",
        learn_images: bool = False,
        teacher: Teacher | None = None,
    ) -> None:
        settings = game_settings(
            preset, rule=rule, temperature=temperature, seed=seed, learn_images=learn_images, teacher=teacher
        )
        photos, agents = find_photos(_several(images)), _several(agents)
        if not photos or len(agents) < (1 if teacher else 2):
            raise PolycaptionError("a game needs at least one photo and two agents, or one agent and a teacher")
        self._set_up(photos, [load_agent(agent) for agent in agents], settings)

    @classmethod
    def _between(cls, images: Sequence[Path], agents: Sequence[Agent], settings: GameSettings) -> Self:
        game = cls.__new__(cls)
        game._set_up(images, agents, settings)
        return game

    def _set_up(self, images: Sequence[Path], agents: Sequence[Agent], settings: GameSettings) -> None:
        self._settings, self._images = settings, tuple(map(str, images))
        self._now = Position(_seated(agents, settings.teacher), seeded(settings.seed))
        self._observations: dict[str, torch.Tensor] = {}
        self._sights: dict[str, Sight] = {}
        self._z: dict[str, torch.Tensor] = {}
        self._verdicts: dict[str, list[bool]] = {}
        self._joint: dict[str, float] = {}
        self._moves: deque[_Move] = deque([self._start])

    def _go_on_from(self, position: Position) -> None:
        self._now = position
        self._moves.clear()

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
            move, chance = self._moves.popleft(), self._now.generator.get_state()
            try:
                event = move()
            except BaseException:  # a move changes the game last, so one that was interrupted can be made again
                self._moves.appendleft(move)
                self._now.generator.set_state(chance)
                raise
            if event:
                yield event

    @property
    def captions(self) -> dict[str, dict[str, str]]:
        """The caption that each agent holds now: `captions[agent][image]`. Empty before the first event."""
        return {name: dict(zip(self._images, held, strict=True)) for name, held in self._now.held.items()}

    def save_agents(self, folder: Location) -> None:
        """Write each agent, with what it has learned so far, to `folder`/NAME.

        After a round, they first name regions of the photos for each other. The game itself is not changed by that.
        """
        self._save(self._now.agents, Path(folder))

    def _save(self, agents: Mapping[str, Agent], folder: Path) -> None:
        """Its `agents` as they were at any moment."""
        if self._will_point and all(agent.held for agent in agents.values()):
            agents = after_pointing(agents, self._glimpse(), self._settings)
        for name, agent in agents.items():
            save_agent(agent, folder / name)

    @property
    def _will_point(self) -> bool:
        return self._settings.pointing and len(self._now.agents) > 1 and _processes.is_first()

    def _glimpse(self) -> dict[str, Sight]:
        """By agent."""
        for agent in self._now.agents.values():
            if (backbone := agent.architecture.image_backbone) not in self._sights:
                self._sights[backbone] = sight_of(agent, self._images)
        return {name: self._sights[agent.architecture.image_backbone] for name, agent in self._now.agents.items()}

    def _listeners(self) -> dict[str, Listener]:
        """As they are now, once the game has started."""
        agents = self._now.agents.items()
        return {name: Listener.of(a, self._observations[a.architecture.image_backbone]) for name, a in agents}

    def _judgement_is_next(self) -> bool:
        """Such a move takes no time."""
        return bool(self._moves) and getattr(self._moves[0], "func", None) == self._judge

    def _start(self) -> Start:
        self._perceive()
        agents, proposing = self._now.agents, self._settings.proposing
        held = {name: agents[name].describe(self._z[name], proposing) for name in track("First captions", list(agents))}
        joint = self._joint_log_likelihood(held)
        self._now.held = held
        captions = {name: tuple(its) for name, its in held.items()}
        return Start(self._images, self._settings.model_dump(mode="json"), captions, joint)

    def _plan_round(self) -> None:
        """Lines 3 to 31: all perceive, each speaks to each other about every photo, then each learns."""
        self._now.round += 1
        names, teacher = list(self._now.agents), self._settings.teacher
        self._verdicts = {name: [] for name in names}
        self._moves.append(self._perceive)
        for speaker in [*names, teacher] if teacher else names:
            if listeners := [name for name in names if name != speaker]:
                firsts = range(0, len(self._images), _CHUNK)
                self._moves += [partial(self._propose, speaker, listeners, first) for first in firsts]
        self._moves += [self._measure, *(partial(self._learn, name) for name in names), self._summarise]

    def _perceive(self) -> None:
        """Lines 4 to 7. A photo goes through each frozen backbone once a game."""
        if self._will_point:
            self._glimpse()  # first, since that pass gives the whole photos' embeddings too
        for name, agent in self._now.agents.items():
            if (backbone := agent.architecture.image_backbone) not in self._observations:
                self._observations[backbone] = agent.observe(self._images)
            self._z[name] = agent.latents(self._observations[backbone])

    def _propose(self, speaker: str, listeners: list[str], first: int) -> None:
        """Line 12 for a chunk of photos. No proposal depends on a verdict, so they can all be made ahead, and all
        the listeners can hear the same ones."""
        task = f"Round {self._now.round}: {speaker} speaks"
        report(task, first, len(self._images))
        chunk = range(first, min(first + _CHUNK, len(self._images)))
        offered = self._taught(chunk) if speaker == self._settings.teacher else self._sampled(speaker, chunk)
        moves = []
        for listener in listeners:
            pairs = list(dict.fromkeys([*offered, *((photo, self._now.held[listener][photo]) for photo in chunk)]))
            z = self._z[listener][[photo for photo, _ in pairs]]
            log_p = dict(zip(pairs, self._now.agents[listener].score(z, [text for _, text in pairs]), strict=True))
            moves += [partial(self._judge, speaker, listener, *offer, log_p) for offer in offered]
        report(task, chunk.stop, len(self._images))
        self._moves.extendleft(reversed(moves))

    def _sampled(self, speaker: str, chunk: range) -> list[tuple[int, str]]:
        proposing = self._settings.proposing
        photos = [photo for photo in chunk for _ in proposing.temperatures]
        z, temperatures = self._z[speaker][photos], proposing.temperatures * len(chunk)
        proposals = self._now.agents[speaker].propose(z, temperatures, proposing, self._now.generator)
        return list(zip(photos, proposals, strict=True))

    def _taught(self, chunk: range) -> list[tuple[int, str]]:
        """The teacher goes through its captions of a photo in turn."""
        from polycaption.core.mhcg._teacher import teachers_captions  # only such a game needs HBoP

        settings, taught = self._settings, self._now.taught
        assert settings.teacher
        for photo in track("The teacher looks", range(len(taught), chunk.stop)):
            taught.append(teachers_captions(settings.teacher, self._images[photo], settings.seed + photo))
        each = len(settings.proposing.temperatures)
        turns = range((self._now.round - 1) * each, self._now.round * each)
        return [(photo, taught[photo][turn % len(taught[photo])]) for photo in chunk if taught[photo] for turn in turns]

    def _judge(
        self, speaker: str, listener: str, photo: int, proposal: str, log_p: dict[tuple[int, str], float]
    ) -> Judgement:
        """Lines 14 to 20."""
        now = self._now
        current = now.held[listener][photo]
        new, old = log_p[photo, proposal], log_p[photo, current]
        u = torch.rand((), dtype=torch.float64, generator=now.generator).item()
        r, accepted = judge(new, old, u, self._settings.temperature, self._settings.rule)
        event = Judgement(
            now.round, self._images[photo], speaker, listener, proposal, current, new, old, r, u, accepted
        )
        now.held[listener][photo] = event.held
        self._verdicts[listener].append(accepted)
        return event

    def _measure(self) -> None:
        if not all(self._verdicts.values()):
            raise PolycaptionError("the teacher has nothing to say of these photos")
        self._joint = self._joint_log_likelihood(self._now.held)

    def _learn(self, name: str) -> Learned:
        """Lines 24 to 31."""
        now, settings = self._now, self._settings
        agent, *losses = learn(now.agents[name], self._z[name], now.held[name], settings.learning, now.generator)
        if settings.learn_images:
            observations = self._observations[agent.architecture.image_backbone]
            agent, *more = learn_to_see(agent, observations, settings.learning, now.generator)
            losses += more
        record = {
            "step": "game round",
            "with": [other for other in (*now.agents, settings.teacher) if other and other != name],
            "photos": len(self._images),
            "rule": settings.rule,
            "seed": settings.seed,
        }
        now.agents[name] = dataclasses.replace(agent, history=(*agent.history, record))
        return Learned(now.round, name, *losses)

    def _summarise(self) -> RoundSummary:
        return RoundSummary(self._now.round, {name: fmean(its) for name, its in self._verdicts.items()}, self._joint)

    def _joint_log_likelihood(self, held: dict[str, list[str]]) -> dict[str, float]:
        return {
            holder: sum(fmean(agent.score(self._z[name], captions)) for name, agent in self._now.agents.items())
            for holder, captions in held.items()
        }


def _several(locations: Location | Sequence[Location]) -> Sequence[Location]:
    return locations if isinstance(locations, Sequence) and not isinstance(locations, str) else [locations]


def _seated(agents: Sequence[Agent], teacher: str | None) -> dict[str, Agent]:
    """By name, where a second "coco-a" becomes "coco-a-2"; and with one store of embeddings for each text tower."""
    named: dict[str, Agent] = {}
    encoded: dict[str, dict[str, torch.Tensor]] = {}
    for agent in agents:
        names = itertools.chain([agent.name], (f"{agent.name}-{n}" for n in itertools.count(2)))
        name = next(name for name in names if name not in (*named, teacher))
        store = encoded.setdefault(agent.architecture.text_backbone, {})
        named[name] = dataclasses.replace(agent, name=name, encoded=store)
    return named
