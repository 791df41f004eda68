"""Every score of MHCG's paper, for several captioners at once on the same photos."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polycaption.core._coco import Category, read_labels
from polycaption.core._errors import PhotoError, PolycaptionError
from polycaption.core._hub import SIGLIP
from polycaption.core._methods import BERT_MODEL
from polycaption.core._progress import track
from polycaption.core.metrics import _categories, _reference_free, _references
from polycaption.core.metrics._bootstrap import estimate

Score = dict[str, Any]
"""{"value"}, with "low" and "high" where there is an interval; or {"unavailable": the reason}."""
Systems = Mapping[str, Sequence[str]]
"""By a captioner's name, a caption for each photo."""


@dataclass(frozen=True)
class Labels:
    """The categories in each of some photos, less "person"."""

    categories: list[Category]
    present: np.ndarray
    """(photos, categories)."""

    @classmethod
    def read(cls, instances: Path, photos: Sequence[Path]) -> "Labels":
        labels, categories = read_labels(instances)
        by_name = {Path(file).name: ids for file, ids in labels.items()}
        if missing := [photo for photo in photos if photo.name not in by_name]:
            raise PolycaptionError(f"{instances}: does not list {missing[0].name} ({len(missing)} photos are missing)")
        return cls(categories, np.array([[c.id in by_name[p.name] for c in categories] for p in photos]))

    def counts(self, captions: Sequence[str], synonyms: dict[str, list[str]]) -> np.ndarray:
        said = _categories.named(captions, {c.name: synonyms.get(c.name, [c.name]) for c in self.categories})
        kept = [category.name != _categories.LEFT_OUT for category in self.categories]
        return _categories.counts(said, self.present)[..., kept]

    @property
    def names(self) -> list[str]:
        """Of the columns of `counts`."""
        return [category.name for category in self.categories if category.name != _categories.LEFT_OUT]


def category_scores(counts: np.ndarray, seed: int) -> dict[str, Score]:
    def one(name: str, drawn: np.ndarray) -> float:
        return _categories.scores(drawn)[name]

    return {name: estimate(counts, seed, partial(one, name))._asdict() for name in _categories.NAMES}


@dataclass(frozen=True)
class Scorer:
    """The scores of captions as text."""

    photos: Sequence[Path]
    gold: Sequence[Sequence[str]] | None
    seed: int = 0
    bert_model: str = BERT_MODEL
    pac_weights: Path | None = None
    clip_model: str = _reference_free.CLIP
    _blip: dict[tuple[Path, str], float] = field(default_factory=dict)

    def score(self, name: str, systems: Systems) -> dict[str, Score]:
        """The score `name` of each captioner."""
        try:
            if name == "BLIP":
                self._ask_blip(systems)
            measure = self._measures()[name]
            return {system: measure(systems[system]) for system in track(name, list(systems))}
        except PhotoError:
            raise
        except PolycaptionError as error:
            return {system: {"unavailable": str(error)} for system in systems}

    def _measures(self) -> dict[str, Callable[[Sequence[str]], Score]]:
        free, photos = _reference_free, self.photos
        return {
            "BLEU-4": lambda own: self._over_photos(
                list(map(_references.bleu_counts, own, self._gold)), _references.bleu4
            ),
            "METEOR": lambda own: {"value": _references.meteor(own, self._gold)},
            "BERTScore": lambda own: self._over_photos(_references.bert_scores(own, self._gold, self.bert_model)),
            "CLIP-S": lambda own: self._over_photos(free.clip_s(self.clip_model, photos, own)),
            "PAC-S": lambda own: self._over_photos(free.pac_s(self._pac, photos, own)),
            "RefPAC-S": lambda own: self._over_photos(free.ref_pac_s(self._pac, photos, own, self._gold)),
            "SigLIP": lambda own: self._over_photos(100 * free.cosines(SIGLIP, photos, own, prefix="")),
            "BLIP": lambda own: self._over_photos([self._blip[pair] for pair in zip(photos, own, strict=True)]),
        }

    def _over_photos(self, values: Any, statistic: Callable[[np.ndarray], float] = np.mean) -> Score:
        return estimate(np.array(values), self.seed, statistic)._asdict()

    def _ask_blip(self, systems: Systems) -> None:
        """A photo at a time, since encoding it is most of the work."""
        for i, photo in enumerate(track("BLIP looks", self.photos)):
            captions = list(dict.fromkeys(own[i] for own in systems.values()))
            likelihoods = _reference_free.blip_likelihoods(photo, captions)
            self._blip.update({(photo, text): value for text, value in zip(captions, likelihoods, strict=True)})

    @property
    def _gold(self) -> Sequence[Sequence[str]]:
        if self.gold is None:
            raise PolycaptionError("it needs gold captions (--captions)")
        return self.gold

    @property
    def _pac(self) -> str:
        if self.pac_weights is None:
            raise PolycaptionError("it needs its authors' weights, clip_ViT-B-32.pth (--pac-weights)")
        return _reference_free.pac_model(self.pac_weights)
