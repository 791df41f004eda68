"""A game's events, laid out to be looked through. A live game and a replay fill it alike."""

from collections import defaultdict
from dataclasses import dataclass

from polycaption.core._words import content_words
from polycaption.core.mhcg._events import Event, Judgement, Learned, RoundSummary, Start

Frame = Start | Judgement | RoundSummary


@dataclass(frozen=True)
class Word:
    """One that an agent first met in a caption that it accepted."""

    text: str
    source: str
    frame: int
    said: bool


class Record:
    """One thread may add to it while another reads: a frame is there before anything points to it."""

    def __init__(self, start: Start) -> None:
        self.start = start
        self.frames: list[Frame] = [start]
        self.seats = list(start.captions)
        self.photo_of = {image: place for place, image in enumerate(start.images)}
        self.chains: list[list[int]] = [[] for _ in start.images]
        """The frames of each photo's judgements."""
        self.ends: list[int] = []
        """The frames of the rounds' summaries."""
        self.learned: dict[tuple[int, str], Learned] = {}
        self._said: dict[str, dict[str, int]] = defaultdict(dict)
        self._heard: dict[str, dict[str, tuple[str, int]]] = defaultdict(dict)
        for name, captions in start.captions.items():
            self._said[name] = dict.fromkeys(content_words(" ".join(captions)), 0)

    def add(self, event: Event) -> None:
        if isinstance(event, Learned):
            self.learned[event.round, event.agent] = event
            return
        place = len(self.frames)
        if isinstance(event, Judgement) and event.speaker not in self.seats:
            self.seats.append(event.speaker)  # a teacher
        self.frames.append(event)
        if isinstance(event, RoundSummary):
            self.ends.append(place)
        elif isinstance(event, Judgement):
            self.chains[self.photo_of[event.image]].append(place)
            for word in sorted(content_words(event.proposal)):
                self._said[event.speaker].setdefault(word, place)
                if event.accepted:
                    self._heard[event.listener].setdefault(word, (event.speaker, place))

    def round_at(self, frame: int) -> int:
        return getattr(self.frames[frame], "round", 0)

    def rounds_learned(self, frame: int) -> int:
        return sum(end <= frame for end in self.ends)

    def summaries(self, upto: int) -> list[RoundSummary]:
        return [frame for end in self.ends if end <= upto and isinstance(frame := self.frames[end], RoundSummary)]

    def chain(self, photo: int, upto: int) -> list[tuple[int, Judgement]]:
        places = [place for place in self.chains[photo] if place <= upto]
        return [(place, frame) for place in places if isinstance(frame := self.frames[place], Judgement)]

    def held(self, photo: int, frame: int) -> dict[str, str]:
        """By agent, just after that frame."""
        first = {name: captions[photo] for name, captions in self.start.captions.items()}
        return first | {event.listener: event.held for _, event in self.chain(photo, frame)}

    def words(self, agent: str, upto: int, knew: set[str], says: set[str]) -> list[Word]:
        """Less those that it `knew` before the game. It `says` some that it has not proposed yet."""
        said = self._said[agent]
        words = [
            Word(word, source, place, word in says or said.get(word, upto + 1) <= upto)
            for word, (source, place) in self._heard[agent].copy().items()
            if place <= upto and place < said.get(word, place + 1) and word not in knew
        ]
        return sorted(words, key=lambda word: not word.said)
