"""A game for one visitor: live, with what the page needs of each round, or read from a run."""

import dataclasses
import io
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from polycaption.core._photos import Location, read_small
from polycaption.core._progress import track, working
from polycaption.core._samples import UNSEEN
from polycaption.core._words import content_words
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._events import Event, Judgement, Learned, RoundSummary, Start
from polycaption.core.mhcg._game import Game
from polycaption.core.mhcg._listener import Listener
from polycaption.core.mhcg._run import AGENTS, EVENTS, event_lines, read_events
from polycaption.core.mhcg._settings import Preset, Rule
from polycaption.viz._html import photo_uri
from polycaption.viz.game._record import Record

_ASKED = 16  # photos that the agents caption after each round, to show what they now say


class Match:
    record: Record | None = None

    def __init__(self) -> None:
        self.photos: Sequence[Path | None] = []
        self.picture = lru_cache(maxsize=96)(photo_uri)


class Replay(Match):
    def __init__(self, events: Path, photos: Sequence[Path], *, trusted: bool) -> None:
        """Only a `trusted` run may name files to open. Otherwise its photos are looked for among `photos`."""
        super().__init__()
        start, *rest = read_events(events)
        assert isinstance(start, Start)
        self.record, self._images = Record(start), start.images
        for event in rest:
            self.record.add(event)
        self.photos = [Path(image) if trusted and Path(image).is_file() else None for image in start.images]
        self.find_photos(photos)

    def find_photos(self, among: Sequence[Path]) -> None:
        """By name, and between namesakes by folder."""
        known = {photo.parts[-depth:]: photo for depth in (1, 2) for photo in among}
        names = (PureWindowsPath(image).parts for image in self._images)
        self.photos = [
            photo if photo and photo.is_file() else known.get(parts[-2:]) or known.get(parts[-1:])
            for photo, parts in zip(self.photos, names, strict=True)
        ]


class Live(Match):
    def __init__(
        self,
        photos: Sequence[Path],
        agents: Sequence[Location],
        seed: int,
        temperature: float,
        preset: Preset,
        rule: Rule = "mh",
    ) -> None:
        super().__init__()
        self.photos, self._recipe = photos, (photos, agents, seed, temperature, preset)
        self._make = lambda: Game(photos, agents, seed=seed, temperature=temperature, preset=preset, rule=rule)
        self._game: Game | None = None
        self._pending: Event | None = None
        self.agents: Mapping[str, Agent] = {}
        """As of the last finished round."""
        self.knew: dict[str, set[str]] = {}
        # Each of these has an entry for the start, and one for each round's end.
        self.listeners: list[dict[str, Listener]] = []
        self.unseen: list[dict[str, list[str]]] = []
        self.says: list[dict[str, set[str]]] = []

    def twin(self) -> "Live":
        return Live(*self._recipe, rule="always")

    def advance(self, rounds: int = 0) -> None:
        """To the next frame and all that come with it for nothing, and on until so many `rounds` are finished."""
        self._game = game = self._game or self._make()
        while True:
            # An event is kept until it is noted, since noting it can be stopped too.
            self._pending = event = self._pending or next(game.events())
            self._note(event, game)
            self._pending = None
            assert self.record
            if not (isinstance(event, Learned) or game._judgement_is_next() or len(self.record.ends) < rounds):
                return

    def _note(self, event: Event, game: Game) -> None:
        if isinstance(event, Start | RoundSummary):
            agents = dict(game._now.agents)
            asked = [
                *(sample.path for sample in UNSEEN.values()),
                *self._recipe[0][: _ASKED * isinstance(event, RoundSummary)],
            ]
            with working("Asking the agents what they now say"):
                # With a store of its own, so that being asked cannot change the last digit of a later verdict.
                said = {n: dataclasses.replace(a, encoded={}).best_captions(asked) for n, a in agents.items()}
            self.listeners.append(game._listeners())
            self.unseen.append({name: captions[: len(UNSEEN)] for name, captions in said.items()})
            self.says.append({name: content_words(" ".join(captions)) for name, captions in said.items()})
            self.agents = agents
        if isinstance(event, Start):
            self.knew = {
                name: content_words(" ".join(agent.memory.captions)) | self.says[0][name]
                for name, agent in self.agents.items()
            }
            self.record = Record(event)
        elif self.record:
            self.record.add(event)

    def packed(self, upto: int, agents: Mapping[str, Agent]) -> bytes:
        """A run as `polycaption play` writes it, to that frame, with those `agents` and small copies of its photos."""
        assert self.record
        assert self._game
        record, content = self.record, io.BytesIO()
        names = {image: f"photos/{i + 1}-{Path(image).stem}.jpg" for image, i in record.photo_of.items()}
        events: list[Event] = [dataclasses.replace(record.start, images=tuple(names.values()))]
        for frame in record.frames[1 : upto + 1]:
            if isinstance(frame, RoundSummary):
                events += [record.learned[frame.round, name] for name in record.start.captions]
            events.append(
                dataclasses.replace(frame, image=names[frame.image]) if isinstance(frame, Judgement) else frame
            )
        with zipfile.ZipFile(content, "w") as archive, tempfile.TemporaryDirectory() as scratch:
            archive.writestr(EVENTS, event_lines(events), zipfile.ZIP_DEFLATED)
            for image, name in track("Packing the photos", list(names.items())):
                with archive.open(name, "w") as file:
                    read_small(image, 640)[0].save(file, "JPEG", quality=90)
            self._game._save(agents, Path(scratch, AGENTS))
            for path in Path(scratch).glob("*/*/*"):
                archive.write(path, path.relative_to(scratch))
        return content.getvalue()
