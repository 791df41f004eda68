"""Choosing, from many candidates, a few that are central to the photo and say different things."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.preprocessing import MultiLabelBinarizer

from polycaption.core._words import stems, things
from polycaption.core.hbop._hierarchy import WHOLE, Region
from polycaption.core.metrics._diversity import ngrams, words

_SWEEPS = 2
_FROM_REGIONS = 0.4


@dataclass(frozen=True)
class Candidate:
    text: str
    region: Region = WHOLE
    is_drawn: bool = True
    """False for one that is made of another, and so is no further evidence of what the photo shows."""


@dataclass(frozen=True)
class Weights:
    """Each against the cosine between a caption and the mean of the drawn ones, which stands for its relevance."""

    support: float = 0.015
    """For a point of support."""
    likeness: float = 1.17
    """Against the mean cosine with the other chosen captions."""
    evenness: float = 1.2
    """For each caption, against the square of the gap between a full set's mean cosine distance and..."""
    distance: float = 0.445
    """...this one. Without it, some photos get paraphrases, and others captions that stray."""
    bigram: float = 0.01
    trigram: float = 0.03
    """Against each that another chosen caption has."""
    new_thing: float = 0.04
    """For each thing that no other chosen caption names..."""
    witnesses: int = 6
    """...in full once so many candidates mention it."""
    lone_thing: float = 0.025
    """Against each thing that only one candidate mentions, which is often not there. Each further one halves it."""


class Pool:
    """Of candidates with one text the first stands for all, and the others count as its witnesses."""

    def __init__(self, offered: Sequence[Candidate], embeddings: np.ndarray, weights: Weights) -> None:
        texts = [candidate.text for candidate in offered]
        distinct = [place for place, text in enumerate(texts) if texts.index(text) == place]
        self.candidates = [offered[place] for place in distinct]
        self._weights = weights
        mean, own = embeddings[[candidate.is_drawn for candidate in offered]].mean(0), embeddings[distinct]
        self._likeness = own @ own.T
        self._bigrams, self._trigrams = (_incidence([ngrams(c.text, n) for c in self.candidates])[0] for n in (2, 3))
        repeats = np.array([len(words(c.text)) - 1 for c in self.candidates]) - self._bigrams.sum(1)
        self._things, names = _incidence([things(c.text) for c in self.candidates])
        said = [stems(candidate.text) for candidate in offered if candidate.is_drawn]
        mentions = np.array([sum(name in own for own in said) for name in names])
        doubts = weights.bigram * repeats + weights.lone_thing * self._things @ 0.5 ** (mentions - 1)
        self.relevance: np.ndarray = own @ mean / np.linalg.norm(mean) - doubts
        self._trust = np.minimum((mentions - 0.5) / (weights.witnesses - 0.5), 1)
        spaced = np.array([f"{c.text} " for c in self.candidates])
        opens_with = np.char.startswith(spaced[:, None], spaced)
        self._nested = opens_with | opens_with.T
        self._of_region = np.array([c.region is not WHOLE for c in self.candidates])

    def choose(self, n: int, first: Candidate, support: Mapping[Candidate, float]) -> list[Candidate]:
        """`first` and up to n - 1 others that `support` lists, two in five of them of regions where there are such.

        None is the opening of another. Picks one at a time, and then lets each pick be replaced given the rest.
        """
        merit = self.relevance + self._weights.support * np.array([support.get(c, -np.inf) for c in self.candidates])
        chosen, n = [self.candidates.index(first)], min(n, len(support))
        while len(chosen) < n and np.isfinite(merit[~self._nested[chosen].any(0)]).any():
            chosen.append(self._best_beside(chosen, merit, n))
        for place in [*range(1, len(chosen))] * _SWEEPS:
            chosen[place] = self._best_beside(chosen[:place] + chosen[place + 1 :], merit, n)
        return [self.candidates[place] for place in chosen]

    def is_full(self, chosen: Sequence[Candidate], n: int) -> bool:
        """Whether a choice has all its captions, and enough of regions."""
        owed = min(int(_FROM_REGIONS * n), self._of_region.sum())
        return len(chosen) >= n and sum(candidate.region is not WHOLE for candidate in chosen) >= owed

    def _best_beside(self, others: list[int], merit: np.ndarray, n: int) -> int:
        weights = self._weights
        gain = (
            merit
            - weights.likeness * self._likeness[:, others].sum(1) / (n - 1)
            - weights.bigram * self._bigrams @ self._bigrams[others].max(0)
            - weights.trigram * self._trigrams @ self._trigrams[others].max(0)
            + weights.new_thing * self._things @ (self._trust * (1 - self._things[others].max(0)))
        )
        if len(others) == n - 1:
            gain -= weights.evenness * n * (self._distance_with(others) - weights.distance) ** 2
        gain[self._nested[others].any(0)] = -np.inf
        owed = int(_FROM_REGIONS * n) - self._of_region[others].sum()
        if owed >= n - len(others) and np.isfinite(gain[self._of_region]).any():
            gain[~self._of_region] = -np.inf
        return int(gain.argmax())

    def _distance_with(self, others: list[int]) -> np.ndarray:
        """For each candidate, the mean cosine distance within the set of it and the `others`."""
        among = np.triu(self._likeness[np.ix_(others, others)], 1).sum()
        return 1 - (among + self._likeness[:, others].sum(1)) / math.comb(len(others) + 1, 2)


def _incidence(sets: Sequence[set]) -> tuple[np.ndarray, np.ndarray]:
    """A row of 0 and 1 for each set, and what the columns stand for."""
    binarizer = MultiLabelBinarizer()
    return binarizer.fit_transform(sets).astype(float), binarizer.classes_
