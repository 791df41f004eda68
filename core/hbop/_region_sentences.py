"""A sentence for each global and regional region.

Most are a wall, a floor or the sky. Shown one, BLIP opens on the photo's main subject, and names the wall last if at
all. So its drafts only supply the names, and it writes again from the one that fits the region's mask.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import torch

from polycaption.core._words import LINKING, is_stutter, is_verb
from polycaption.core.hbop._blip import Blip
from polycaption.core.hbop._candidates import CLOSE_UP, written
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._naming import AN_OBJECT
from polycaption.core.hbop._phrasing import Phrasing
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._support import LEAST_SUPPORT
from polycaption.core.hbop._trimming import openings, with_list_closed
from polycaption.core.hbop._views import dimmed, everything
from polycaption.core.hbop._writing import Chooser, Request, Row

_LONGEST = 19  # tokens, with the prompt
_DETECTOR = 1.5  # for each point by which it finds an object
_OWN, _OPENS = 1.5, 0.5  # for a name that is in one of the region's own drafts, and that opens one
_LEAST_SCORE = 4.0
_CONSIDERED = 200  # tokens, of which one has to end the subject


def sentences_of(scene: Scene, regions: Sequence[Region], generator: torch.Generator) -> list[Caption]:
    """The better supported of two for each region. It is flagged if its subject scores poorly.

    Little support only counts against that score: "a yellow wall" says little of the whole photo, and is true.
    """
    subjects, grid = _subjects(scene, _drafts(scene, regions, generator)), scene.encoded.grid
    requests = [
        (region, Request(dimmed(region.mask_patches(grid), by), CLOSE_UP, 0.0, guides, least=4, opening=subject))
        for region, (subject, _) in subjects.items()
        for by, guides in ((4, ()), (3, ((everything(grid), -1.0),)))
    ]
    candidates = written(scene.encoded, requests, _KeepingSubject(Phrasing(0.0, _LONGEST)), generator)
    claims = [
        (text, region)
        for region, (subject, _) in subjects.items()
        for text in [with_list_closed(c.text) for c in candidates if c.region is region] or [subject]
    ]
    best: dict[Region, Caption] = {}
    for (text, region), support in sorted(zip(claims, scene.checker.support(claims), strict=True), key=lambda c: -c[1]):
        flag = None if subjects[region][1] - max(LEAST_SUPPORT - support, 0) >= _LEAST_SCORE else "unsupported"
        best.setdefault(region, replace(scene.caption(text, region, flag, support), _of_mask=True))
    return list(best.values())


def _drafts(scene: Scene, regions: Sequence[Region], generator: torch.Generator) -> dict[Region, list[str]]:
    """Up to three for each region: of its mask, of its mask and then the setting, and of its boxes."""
    grid = scene.encoded.grid
    away = ((everything(grid), -1.0),)
    requests = [
        (region, Request(view, CLOSE_UP, 0.0, away, then, least=4))
        for region in regions
        for mask in [region.mask_patches(grid)]
        for view, then in (
            (dimmed(mask, 5), None),
            (dimmed(mask, 6), (3, dimmed(mask, 3))),
            (dimmed(region.patches(grid), 4), None),
        )
    ]
    drafts = written(scene.encoded, requests, Phrasing(0.0, _LONGEST), generator)
    return {region: [draft.text for draft in drafts if draft.region is region] for region in regions}


def _subjects(scene: Scene, drafts: Mapping[Region, Sequence[str]]) -> dict[Region, tuple[str, float]]:
    """For each region the phrase of any draft that scores best, and its score."""
    said = {region: [openings(text) for text in texts if not is_stutter(text)] for region, texts in drafts.items()}
    phrases = {noun: phrase for each in said.values() for draft in each for noun, phrase in draft.items()}
    if not phrases:
        return {}
    names, subjects = list(phrases), {}
    for region, each in said.items():
        own = {noun: phrase for draft in reversed(each) for noun, phrase in draft.items()}
        first = {noun for draft in each for noun in list(draft)[:1]}
        fit, found = scene.checker.mask_fits(names, region), scene.detections.scores(names, region)
        score, noun = max(
            (fit[n] + _DETECTOR * max(found[n] - AN_OBJECT, 0) + _OWN * (n in own) + _OPENS * (n in first), n)
            for n in names
        )
        subjects[region] = (phrases | own)[noun], score
    return subjects


@dataclass(frozen=True)
class _KeepingSubject:
    """A chooser that lets no row make "the snowboarder" of its opening "the snow", and leaves all else to `usual`."""

    usual: Chooser

    @property
    def max_length(self) -> int:
        return self.usual.max_length

    def choose(self, blip: Blip, rows: Sequence[Row], logits: torch.Tensor, u: torch.Tensor) -> list[int]:
        for row, scores in zip(rows, logits, strict=True):
            if row.written == blip.token_ids(row.request.opening):
                tokens = scores.argsort(descending=True)[:_CONSIDERED].tolist()
                barred = torch.ones_like(scores, dtype=torch.bool)
                barred[[blip.end, *compress(tokens, map(_ends_phrase, blip.pieces(tokens)))]] = False
                scores.masked_fill_(barred, -torch.inf)
        return self.usual.choose(blip, rows, logits, u)


def _ends_phrase(word: str) -> bool:
    return word.isalpha() and (word in LINKING or is_verb(word))
