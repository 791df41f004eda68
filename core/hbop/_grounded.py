"""Our method: draw many candidates, check them against the picture, and keep a few that differ."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch

from polycaption.core._progress import working
from polycaption.core._sentences import sentence_embeddings
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._candidates import of_regions, of_whole, shorter_forms
from polycaption.core.hbop._choosing import Candidate, Pool, Weights
from polycaption.core.hbop._phrasing import Phrasing
from polycaption.core.hbop._scene import Caption, Scene

_WEIGHTS = Weights()
_PENALTY = 0.7
_FIRST_FROM = 2  # the most central candidates
_CHECKS = 3  # for each caption asked for, after which only checked candidates are chosen, if they suffice
_SHORTFALL = 5.0  # points of support below the first caption's, at which a candidate is dropped...
_AMPLE = 8.0  # ...unless it has this much
_QUICK_SIDE = 288


def grounded_captions(
    scene: Scene, n: int, generator: torch.Generator, dropped: list[Caption] | None = None
) -> Iterator[Caption]:
    """The first is of the whole photo, and is given before SAM runs. Those that fail the check go to `dropped`."""
    phrasing = Phrasing(_PENALTY)
    whole = of_whole(scene.encoded, n, phrasing, generator)
    yield from _chosen(scene, n, whole, lambda: of_regions(scene, phrasing, generator), dropped)


def whole_only_captions(scene: Scene, n: int, generator: torch.Generator) -> Iterator[Caption]:
    """The ablation: about as many candidates, none of them of a region."""
    return _chosen(scene, n, of_whole(scene.encoded, 2 * n, Phrasing(_PENALTY), generator))


def quick_captions(scene: Scene, n: int, generator: torch.Generator) -> Iterator[Caption]:
    """No SAM, and a smaller picture for BLIP."""
    model = blip()
    with working("Encoding the photo"):
        encoded = model.remember(model.embed(scene.photo, min(_QUICK_SIDE, model.side)))
    return _chosen(scene, n, of_whole(encoded, n, Phrasing(_PENALTY), generator))


def _chosen(
    scene: Scene,
    n: int,
    candidates: list[Candidate],
    more: Callable[[], list[Candidate]] = list,
    dropped: list[Caption] | None = None,
) -> Iterator[Caption]:
    if not candidates:
        yield scene.undescribed()
        return
    choice = _Choice(scene, candidates)
    yield choice.first_caption()
    if n > 1:
        yield from choice.other_captions(n, more())
    if dropped is not None:
        dropped += choice.unsupported()


class _Choice:
    """A check costs more than a candidate. So a set is chosen on trust, checked, and chosen again until it stands."""

    def __init__(self, scene: Scene, candidates: list[Candidate]) -> None:
        self._scene, self._drawn = scene, candidates
        self._support: dict[Candidate, float] = {}
        with working("Checking captions"):
            self._embeddings = sentence_embeddings([candidate.text for candidate in candidates])
            pool = Pool(candidates, self._embeddings, _WEIGHTS)
            relevance = dict(zip(pool.candidates, pool.relevance, strict=True))
            self._check(sorted(relevance, key=lambda candidate: -relevance[candidate])[:_FIRST_FROM])
        self._first = max(self._support, key=lambda c: relevance[c] + _WEIGHTS.support * self._support[c])

    def first_caption(self) -> Caption:
        return self._caption(self._first)

    def other_captions(self, n: int, more: Sequence[Candidate] = ()) -> list[Caption]:
        """Up to n - 1, from the first candidates and `more`, each as it is or shortened."""
        more = [*more, *shorter_forms([*self._drawn, *more])]
        with working("Checking captions"):
            embeddings = [self._embeddings, *([sentence_embeddings([c.text for c in more])] if more else [])]
            pool = Pool([*self._drawn, *more], np.concatenate(embeddings), _WEIGHTS)
            while True:
                chosen = self._choose(pool, n)
                if not (unchecked := [candidate for candidate in chosen if candidate not in self._support]):
                    return [self._caption(candidate) for candidate in chosen[1:]]
                self._check(unchecked)

    def unsupported(self) -> list[Caption]:
        return [self._caption(candidate) for candidate, value in self._support.items() if value < self._least]

    @property
    def _least(self) -> float:
        return min(self._support[self._first] - _SHORTFALL, _AMPLE)

    def _choose(self, pool: Pool, n: int) -> list[Candidate]:
        """By each candidate's support: as measured, or as expected."""
        supported = {candidate: value for candidate, value in self._support.items() if value >= self._least}
        if len(self._support) >= _CHECKS * n and pool.is_full(chosen := pool.choose(n, self._first, supported), n):
            return chosen
        expected = float(np.mean(list(self._support.values())))
        trusted = {candidate: expected for candidate in pool.candidates if candidate not in self._support}
        return pool.choose(n, self._first, trusted | supported)

    def _check(self, candidates: list[Candidate]) -> None:
        values = self._scene.checker.support([(candidate.text, candidate.region) for candidate in candidates])
        self._support.update(zip(candidates, values, strict=True))

    def _caption(self, candidate: Candidate) -> Caption:
        return self._scene.caption(candidate.text, candidate.region, support=self._support[candidate])
