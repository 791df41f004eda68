"""Checking a caption against the picture, with a model other than the one that wrote it."""

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from PIL import Image
from torch.nn.functional import normalize

from polycaption.core._hub import SIGLIP
from polycaption.core._siglip import siglip
from polycaption.core._words import singular
from polycaption.core.hbop._hierarchy import WHOLE, Region

LEAST_SUPPORT = 3.0
"""For a region's caption that has no other to be held against."""
_AGAINST_REST, _RING = 0.5, 0.5
_AGAINST_PHOTO = 0.75  # with less, a word for the whole place, such as "airport", fits every part of it
_TOO_HIGH = 0.2  # about what a fit gains from an approximate embedding of its noun
_SYNONYMOUS = 0.96  # "street" and "road" are just above this cosine, "sheep" and "goat" just below


class Checker:
    """SigLIP sees the photo once. A region's embedding is its pooling head on that region's patches alone."""

    def __init__(self, photo: Image.Image) -> None:
        self._model = siglip(SIGLIP)
        self._patches = self._model.patches(photo)
        self._whole = self._model.pool(self._patches)

    def cosines(self, claims: Sequence[tuple[str, Region]]) -> tuple[torch.Tensor, torch.Tensor]:
        """100 times the cosine of each text with its region, and with the whole photo."""
        if not claims:
            return torch.zeros(0), torch.zeros(0)
        distinct = list(dict.fromkeys(text for text, _ in claims))
        texts = self._model.encode_texts(distinct)[[distinct.index(text) for text, _ in claims]]
        pooled = {region: self._embedding(region) for region in {region for _, region in claims}}
        regions = torch.stack([pooled[region] for _, region in claims])
        return 100 * (texts * regions).sum(1), 100 * texts @ self._whole

    def support(self, claims: Sequence[tuple[str, Region]]) -> list[float]:
        """A caption must fit both its region, or it is not about it, and the photo, or it mistakes a part."""
        own, whole = self.cosines(claims)
        return ((own + whole) / 2).tolist()

    def fits(self, nouns: Sequence[str], region: Region) -> dict[str, float]:
        """Like `close_fits`, but rougher, from the patches that it has."""
        return _box_fits(nouns, self._each, region, region.grown(_RING))

    def mask_fits(self, nouns: Sequence[str], region: Region) -> dict[str, float]:
        """Of the region's mask, against all the rest of the photo."""
        cover = region.mask_cover(math.isqrt(len(self._patches)))
        return _fits(nouns, self._each, cover, 1 - cover, _AGAINST_PHOTO)

    @cached_property
    def _each(self) -> torch.Tensor:
        return self._model.pool_each(self._patches)

    def _embedding(self, region: Region) -> torch.Tensor:
        if region is WHOLE:
            return self._whole
        return self._model.pool(self._patches[region.patches(math.isqrt(len(self._patches)))])


def close_fits(nouns: Sequence[str], picture: Image.Image, region: Region) -> dict[str, float]:
    """The fit of each noun to the `region` of a `picture` that shows little else."""
    model = siglip(SIGLIP)
    return _box_fits(nouns, model.pool_each(model.patches(picture)), region, WHOLE)


def _box_fits(nouns: Sequence[str], patches: torch.Tensor, region: Region, outer: Region) -> dict[str, float]:
    grid = math.isqrt(len(patches))
    cover = region.cover(grid)
    return _fits(nouns, patches, cover, outer.cover(grid) - cover, _AGAINST_REST)


def _fits(
    nouns: Sequence[str], patches: torch.Tensor, own: torch.Tensor, others: torch.Tensor, against: float
) -> dict[str, float]:
    """For each noun, 100 times its cosine with the `own` share of the `patches`, less some of that with the `others`.

    Each patch has an equal say. Pooled together, they would be read as whatever in them catches the eye.
    """
    if not nouns:
        return {}
    model = siglip(SIGLIP)
    inside, rest = normalize(torch.stack([own, others]) @ patches, eps=1e-3)
    values = 100 * model.encode_nouns(nouns) @ (inside - against * rest)
    return {noun: fit - _TOO_HIGH * model.approximates(noun) for noun, fit in zip(nouns, values.tolist(), strict=True)}


def are_synonyms(noun: str, other: str) -> bool:
    """Number moves an embedding too: "bikes" is near "bicycles", but not "bicycle". So singulars are also compared."""
    return _cosine(noun, other) >= _SYNONYMOUS or _cosine(singular(noun), singular(other)) >= _SYNONYMOUS


def _cosine(noun: str, other: str) -> float:
    first, second = siglip(SIGLIP).encode_nouns([noun, other])
    return float(first @ second)
