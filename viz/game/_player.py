"""Where a visitor is in a game, and where they have asked to go."""

import time
from typing import Literal

from polycaption.core.mhcg._events import Judgement
from polycaption.viz._work import Work
from polycaption.viz.game._match import Live, Match
from polycaption.viz.game._record import Record


class Player:
    """The selection is one frame and one photo, which every panel draws from."""

    def __init__(self, match: Match) -> None:
        self.match = match
        self.cursor = self.photo = 0
        self.reached = 0 if isinstance(match, Live) or not match.record else len(match.record.frames) - 1
        """The furthest frame shown so far. A live game is a little ahead of it, so that steps take no time."""
        self.goal: Literal["step", "round"] | None = None
        self.playing = False
        self._moved = 0.0

    def go_to(self, frame: int) -> None:
        if record := self.match.record:
            self.cursor, self._moved = max(0, min(frame, len(record.frames) - 1)), time.monotonic()
            self.reached = max(self.reached, self.cursor)
            if isinstance(event := record.frames[self.cursor], Judgement):
                self.photo = record.photo_of[event.image]

    def halt(self) -> None:
        self.goal, self.playing = None, False

    def select_photo(self, photo: int, record: Record) -> None:
        """In the same round where that can be."""
        if isinstance(record.frames[self.cursor], Judgement):
            chain, now = record.chain(photo, self.reached), record.round_at(self.cursor)
            self.go_to(next((place for place, event in chain if event.round == now), chain[-1][0] if chain else 0))
        self.photo = photo

    def select_round(self, number: int, record: Record) -> None:
        """With the same photo where that can be. Round 0 is the start."""
        begins = [0, 1, *(end + 1 for end in record.ends)]
        own = (place for place, event in record.chain(self.photo, self.reached) if event.round == number)
        self.go_to(min(next(own, begins[min(number, len(begins) - 1)]), self.reached))

    def pause(self, speed: float) -> float | None:
        """Seconds until autoplay's next step."""
        return max(0, self._moved + 1 / speed - time.monotonic()) if self.playing and not self.goal else None

    def pursue(self, work: Work, speed: float) -> None:
        """Move as far towards the goal as the game has come, and have it played on if that is not far enough."""
        match, rounds = self.match, 0
        if self.pause(speed) == 0:
            self.goal = "step"
        if self.goal and (record := match.record):
            ends, last = record.ends.copy(), len(record.frames) - 1
            target = self.cursor + 1 if self.goal == "step" else next((e for e in ends if e > self.cursor), last + 1)
            self.go_to(target)
            rounds = len(ends) + 1 if self.goal == "round" else 0
            if target <= last:
                self.goal = None
        if self.goal or not match.record:
            if isinstance(match, Live) and not work.halted:
                work.start(lambda: match.advance(rounds))
            else:
                self.halt()
