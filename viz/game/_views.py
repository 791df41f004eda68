"""The panels of the Game tab, for one selection."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from polycaption.core._samples import UNSEEN
from polycaption.core.mhcg._acceptance import judge
from polycaption.core.mhcg._events import Judgement
from polycaption.core.mhcg._listener import Listener
from polycaption.viz._html import drawn
from polycaption.viz.game._match import Live
from polycaption.viz.game._player import Player
from polycaption.viz.game._plots import curves, latent_map
from polycaption.viz.game._record import Record

PANELS = ("stage", "steps", "map", "speaker", "photos", "chain", "words", "unseen", "curves")
COLUMNS: dict[str, Callable[[Judgement], Any]] = {
    "round": lambda event: 0,
    "speaker": lambda event: event.speaker,
    "proposal": lambda event: event.proposal,
    "gain": lambda event: event.log_p_proposal - event.log_p_current,
    "r": lambda event: event.r,
    "verdict": lambda event: event.accepted,
}
_STRIP, _WORDS = 12, 60
_TASKS = {"learns": "learn", "Asking": "learn", "speaks": "propose"}


@dataclass
class Views:
    player: Player
    record: Record
    temperature: float
    typed: str
    order: tuple[str, bool]
    twin: Record | None
    task: str | None
    """What the engine is doing now."""

    def panels(self) -> dict[str, str]:
        return {name: getattr(self, f"_{name}")() for name in PANELS}

    def _draw(self, template: str, macro: str, **values: object) -> str:
        return drawn(template, macro, seats=self.record.seats, **values)

    @cached_property
    def _frame(self) -> Any:
        return self.record.frames[self.player.cursor]

    @cached_property
    def _live(self) -> Live | None:
        return self.player.match if isinstance(self.player.match, Live) else None

    @cached_property
    def _learned(self) -> int:
        return self.record.rounds_learned(self.player.cursor)

    @cached_property
    def _held(self) -> dict[str, str]:
        return self.record.held(self.player.photo, self.player.cursor)

    @cached_property
    def _listeners(self) -> dict[str, Listener]:
        return self._live.listeners[self._learned] if self._live else {}

    def _picture(self, photo: int, side: int) -> str | None:
        return self.player.match.picture(self.player.match.photos[photo], side)

    def _stage(self) -> str:
        photo, begun = self.player.photo, [0, *self.record.ends][self._learned]
        return self._draw(
            "game_stage",
            "stage",
            frame=self._frame,
            number=self.player.cursor - begun,
            held=self._held,
            picture=self._picture(photo, 640),
            image=self.record.start.images[photo],
            photos=len(self.record.start.images),
        )

    def _steps(self) -> str:
        frame, settings = self._frame, self.record.start.settings
        lit = {"start": "perceive", "judgement": "judge", "round": "learn"}[frame.type]
        if self.task:
            lit = next((step for word, step in _TASKS.items() if word in self.task), lit)
        who = frame.listener if isinstance(frame, Judgement) else self.record.seats[0]
        played_at, rule = settings.get("temperature", 1.0), settings.get("rule", "mh")
        shown = None
        if isinstance(frame, Judgement):
            shown = judge(frame.log_p_proposal, frame.log_p_current, frame.u, self.temperature, rule)
        losses = [self.record.learned.get((self._learned, name)) for name in self.record.start.captions]
        return self._draw(
            "game_stage",
            "steps",
            frame=frame,
            key=self.player.cursor,
            lit=lit,
            who=who,
            latent=self._listeners[who].latent(self.player.photo) if self._live else None,
            temperature=self.temperature,
            played_at=played_at,
            rule=rule,
            shown=shown,
            losses=list(filter(None, losses)),
        )

    def _map(self) -> str:
        frame, plot = self._frame, None
        if self._live and isinstance(frame, Judgement):
            plot = latent_map(self._listeners[frame.listener].plane(self.player.photo, frame.current, frame.proposal))
        return self._draw("game_why", "map", frame=frame, plot=plot, live=bool(self._live))

    def _speaker(self) -> str:
        photo, verdicts = self.player.photo, []
        for name, listener in self._listeners.items() if self.typed else ():
            new, old = listener.weigh(photo, [self.typed, self._held[name]])
            r, _ = judge(new, old, 0, self.temperature)
            words = listener.worth_of_words(photo, self.typed)
            verdicts.append({"agent": name, "new": new, "old": old, "r": r, "held": self._held[name], "words": words})
        return self._draw("game_why", "speaker", verdicts=verdicts, live=bool(self._live))

    def _photos(self) -> str:
        images, photo = self.record.start.images, self.player.photo
        first = photo - photo % _STRIP
        shown = [(i, images[i], self._picture(i, 120)) for i in range(first, min(first + _STRIP, len(images)))]
        return drawn("game_history", "photos", shown=shown, photo=photo, count=len(images), page=_STRIP)

    def _chain(self) -> str:
        player, (column, descending) = self.player, self.order
        rows = sorted(
            self.record.chain(player.photo, player.reached), key=lambda row: (COLUMNS[column](row[1]), row[0])
        )
        return self._draw(
            "game_history",
            "chain",
            rows=rows[::-1] if descending else rows,
            order=self.order,
            cursor=player.cursor,
            first=self.record.held(player.photo, 0),
            now=self.record.round_at(player.cursor),
            rounds=self.record.round_at(player.reached),
        )

    def _words(self) -> str:
        live, words = self._live, partial(self.record.words, upto=self.player.cursor)
        learned = {
            name: words(name, knew=live.knew[name], says=live.says[self._learned][name])
            if live
            else words(name, knew=set(), says=set())
            for name in self.record.start.captions
        }
        return self._draw("game_history", "words", learned=learned, most=_WORDS)

    def _unseen(self) -> str:
        if not self._live:
            return drawn("parts", "empty", message="A replay has no agents to ask.")
        return self._draw(
            "game_history",
            "unseen",
            pictures={name: self._live.picture(sample.path, 240) for name, sample in UNSEEN.items()},
            before=self._live.unseen[0],
            after=self._live.unseen[self._learned] if self._learned else None,
            rounds=self._learned,
        )

    def _curves(self) -> str:
        plots = curves(self.record, self.player.reached, self.twin)
        return self._draw("game_history", "curves", plots=plots, now=self.record.round_at(self.player.cursor))
