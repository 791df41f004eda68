"""What a visitor can do in the Game tab."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field, NonNegativeInt

from polycaption.core._coco_download import fetch_coco
from polycaption.core._errors import PolycaptionError
from polycaption.core._files import cache_folder
from polycaption.core._photos import find_photos
from polycaption.core._samples import sample_photos
from polycaption.core.mhcg._decoder import plain
from polycaption.core.mhcg._game import DEFAULT_AGENTS
from polycaption.core.mhcg._run import EVENTS
from polycaption.core.mhcg._settings import Preset
from polycaption.viz._choosing_photos import readable, uploaded_files
from polycaption.viz._html import drawn
from polycaption.viz._tab import LONGEST_TEXT, Listed, Settings, Tab
from polycaption.viz._uploads import Upload
from polycaption.viz._visitors import Visitor
from polycaption.viz._work import Memo
from polycaption.viz.game._match import Live, Replay
from polycaption.viz.game._player import Player
from polycaption.viz.game._record import Record
from polycaption.viz.game._roster import Roster
from polycaption.viz.game._views import COLUMNS, PANELS, Views

_COCO_PHOTOS = 200


class GameChoices(Settings):
    agents: Listed[str] = Field(default=DEFAULT_AGENTS, max_length=6)
    seed: int = Field(default=0, ge=0, lt=2**31)
    preset: Preset = "default"
    temperature: float = Field(default=1, ge=0.1, le=1000)
    """Of the ratio on show, and of the next game."""
    speed: float = Field(default=1, ge=0.25, le=8)
    """Steps a second."""
    twin: bool = False


class GameTab(Tab[GameChoices]):
    _player: Player

    def __init__(self, visitor: Visitor) -> None:
        super().__init__(visitor, GameChoices())
        self._roster, self._typed, self._order = Roster(visitor.offer.agents), "", ("round", False)
        self._usual = self._photos = list(visitor.offer.photos or sample_photos().values())
        self._fetching = False
        self._twin: Live | None = None
        self._download: tuple[Memo, Callable[[], bytes]] | None = None
        self.on_reset()
        if run := visitor.offer.run:
            self._attempt(
                lambda: self._replay(Replay(run / EVENTS, [*self._usual, *run.glob("photos/*")], trusted=True))
            )

    def panels(self) -> dict[str, str]:
        if self._fetching:
            self._fetch()
        if self._download:
            self._pack(*self._download)
        player, settings = self._player, self.settings
        if not self._fetching:
            player.pursue(self.work, settings.speed)
        match, record = player.match, player.match.record
        live = isinstance(match, Live)
        panels = {
            "setup": drawn("game", "setup", settings=settings, agents=self._roster.places, photos=len(self._photos)),
            "banner": drawn("game", "banner", replay=not live, missing=list(match.photos).count(None)),
            "controls": drawn("game", "controls", player=player, settings=settings, live=live, ready=bool(record)),
            "dials": drawn("game", "dials", settings=settings, live=live),
        }
        if not record:
            return panels | dict.fromkeys(PANELS, "") | {"stage": drawn("game", "waiting", problem=self.work.halted)}
        task = self.work.progress[0] if self.work.progress else None
        twin = self._twin_record(len(record.summaries(player.reached)))
        return panels | Views(player, record, settings.temperature, self._typed, self._order, twin, task).panels()

    def pause(self) -> float | None:
        return self._player.pause(self.settings.speed)

    def _twin_record(self, rounds: int) -> Record | None:
        if not self.settings.twin or not (twin := self._twin):
            return None
        if rounds > (len(twin.record.ends) if twin.record else 0):
            self.side_work.start(lambda: twin.advance(rounds))
        return twin.record

    def _fetch(self) -> None:
        folder = cache_folder() / f"coco-{_COCO_PHOTOS}"
        photos = self.work.want(self.memo, "coco", lambda: find_photos([fetch_coco(folder, sample=_COCO_PHOTOS)]))
        if photos.value:
            self._play_on(photos.value)
        elif photos.problem:
            self._fetching = False
            self.tell(photos.problem)
            self.memo.forget_problems()

    def _pack(self, memo: Memo, pack: Callable[[], bytes]) -> None:
        """As a job, since the agents point before they are saved."""
        run = self.work.want(memo, "run", pack)
        if run.value:
            self.send("polycaption-run.zip", run.value)
        elif run.problem:
            self.tell(run.problem)
        if run.value or run.problem:
            self._download = None

    def apply(self, settings: GameChoices) -> None:
        self._roster.chosen(settings.agents)
        old, self.settings = self.settings, settings
        if (old.agents, old.seed, old.preset) != (settings.agents, settings.seed, settings.preset):
            self.on_reset()

    def _open(self, query: dict[str, str]) -> None:
        """An address that comes with a temperature means a game at that temperature."""
        before, replay = self.settings, self._player if isinstance(self._player.match, Replay) else None
        super()._open(query)
        if replay:
            self._player, self._twin = replay, None
        elif self.settings.temperature != before.temperature:
            self.on_reset()

    def on_reset(self) -> None:
        settings = self.settings
        agents = self._roster.chosen(settings.agents)
        match = Live(self._photos, agents, settings.seed, settings.temperature, settings.preset)
        self._begin(Player(match), match.twin())

    def _begin(self, player: Player, twin: Live | None) -> None:
        self.work.cancel()
        self.side_work.cancel()
        self._player, self._twin, self._fetching, self._download = player, twin, False, None

    def on_step(self) -> None:
        self._player.playing, self._player.goal = False, "step"

    def on_round(self) -> None:
        self._player.playing, self._player.goal = False, "round"

    def on_play(self) -> None:
        self._player.playing, self._player.goal = True, "step"

    def on_pause(self) -> None:
        self._player.halt()

    def on_back(self) -> None:
        self.on_frame(self._player.cursor - 1)

    def on_frame(self, frame: int) -> None:
        self._player.halt()
        self._player.go_to(min(frame, self._player.reached))

    def on_photo(self, photo: NonNegativeInt) -> None:
        if record := self._player.match.record:
            self._player.halt()
            self._player.select_photo(min(photo, len(record.start.images) - 1), record)

    def on_show_round(self, number: NonNegativeInt) -> None:
        if record := self._player.match.record:
            self._player.halt()
            self._player.select_round(number, record)

    def on_sort(self, column: str) -> None:
        if column in COLUMNS:
            self._order = column, self._order == (column, False)

    def on_speak(self, text: Annotated[str, Field(max_length=LONGEST_TEXT)]) -> None:
        self._typed = plain(text)

    def on_stop(self) -> None:
        super().on_stop()
        if self.work.halted:
            self.work.halted = "Stopped. Whoever was learning is as it was before; Step or Play goes on."
        self._player.halt()
        self._fetching, self._download = False, None

    def _play_on(self, photos: list[Path]) -> None:
        self._photos = photos
        self.on_reset()

    def on_usual_photos(self) -> None:
        self._play_on(self._usual)

    def on_coco(self) -> None:
        self._player.halt()
        self.work.cancel()
        self._fetching = True

    def on_photos(self, uploads: list[Upload]) -> None:
        with self.visitor.shelf.replacing("game photos") as folder:
            self._play_on(readable(self, uploaded_files(self, uploads, folder)))

    def receive(self, photo: Path) -> None:
        """From another tab, which may drop it later. It goes first, in a new game."""
        if photo not in sample_photos().values():
            with self.visitor.shelf.replacing(f"sent {photo}") as folder:
                self._photos = [other for other in self._photos if other.name != photo.name]
                photo = Path(shutil.copy(photo, folder))
        self._play_on(list(dict.fromkeys([photo, *self._photos])))

    def on_agents(self, uploads: list[Upload]) -> None:
        with self.visitor.shelf.replacing(f"agents {len(self._roster.places)}") as folder:
            names = self._roster.add(self.visitor.shelf.take(uploads, folder), folder)
        self.on_set({"agents": (names if len(names) > 1 else [*names, self.settings.agents[-1]])[:6]})

    def on_open_run(self, uploads: list[Upload]) -> None:
        with self.visitor.shelf.replacing("run") as folder:
            files = self.visitor.shelf.take(uploads, folder)
            logs = (
                [file for file in files if file.name == EVENTS] or [f for f in files if f.suffix == ".jsonl"] or files
            )
            self._replay(Replay(logs[0], [*sample_photos().values(), *self._photos, *files], trusted=False))

    def _replay(self, match: Replay) -> None:
        assert match.record
        self._begin(Player(match), None)
        self._attempt(lambda: self.on_set({"temperature": match.record and match.record.start.settings["temperature"]}))

    def on_run_photos(self, uploads: list[Upload]) -> None:
        if isinstance(match := self._player.match, Replay):
            with self.visitor.shelf.replacing(f"run photos {list(match.photos).count(None)}") as folder:
                match.find_photos(self.visitor.shelf.take(uploads, folder))

    def on_download(self) -> None:
        if not isinstance(match := self._player.match, Live) or not match.record:
            raise PolycaptionError("there is no live game to download yet")
        self._download = self._download or (Memo(), partial(match.packed, self._player.reached, match.agents))
