"""Appendix D.3: a word or two for each fine region.

BLIP says much that is true around a small region, but seldom of the region itself. So its captions only supply the
names, and the detector finds the region for each.
"""

from collections.abc import Iterator, Sequence

import torch

from polycaption.core._words import COLOURS, is_stutter, noun_phrases, singular
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._candidates import CLOSE_UP, written
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._phrasing import Phrasing
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._views import dimmed, zero_padded
from polycaption.core.hbop._writing import Request

_DIMMING = 5.0
_LONGEST = 15  # tokens, with the prompt
_MOST_PIECES = 3  # of a word; more is a stutter, such as "girafrafe"
_CHECKED = 3  # of a region's names, the detector's best
_SUPPORT, _SECOND_WORD = 0.2, -0.5  # what a point of the one, and the other, add to the detector's score
_LEAST_SCORE = -5.0


def tags_of(scene: Scene, regions: Sequence[Region], said: Sequence[str], generator: torch.Generator) -> list[Caption]:
    """Each thing is named once, where it scores best. A region whose best name scores poorly is flagged.

    The names come from captions of the `regions`, and from what else was `said` of the photo.
    """
    offered = dict.fromkeys(name for text in [*_captions(scene, regions, generator), *said] for name in names_in(text))
    names = [name for name in offered if all(len(blip().token_ids(word)) <= _MOST_PIECES for word in name.split())]
    if not names:
        return []
    found = {region: scene.detections.scores(names, region) for region in regions}
    claims = [(name, region) for region, of in found.items() for name in sorted(of, key=of.__getitem__)[-_CHECKED:]]
    support = dict(zip(claims, scene.checker.cosines(claims)[0].tolist(), strict=True))
    score = {
        (name, r): found[r][name] + _SUPPORT * support[name, r] + _SECOND_WORD * (" " in name) for name, r in claims
    }
    best: dict[Region, str] = {}
    for name, region in sorted(claims, key=score.__getitem__, reverse=True):
        best.setdefault(region, name)
    tags: dict[str, Caption] = {}
    for region, name in best.items():
        flag = None if score[name, region] >= _LEAST_SCORE else "unsupported"
        tags.setdefault(singular(name.split()[-1]), scene.caption(name, region, flag, support[name, region]))
    return list(tags.values())


def _captions(scene: Scene, regions: Sequence[Region], generator: torch.Generator) -> list[str]:
    """Two for each region: of its patches alone, and of the photo dimmed around it."""
    requests = [
        (region, Request(view, CLOSE_UP, 0.0))
        for region in regions
        for patches in [region.patches(scene.encoded.grid)]
        for view in (zero_padded(patches, 0), dimmed(patches, _DIMMING))
    ]
    return [candidate.text for candidate in written(scene.encoded, requests, Phrasing(0.0, _LONGEST), generator)]


def names_in(text: str) -> Iterator[str]:
    """Each thing, with and without the word before it."""
    if not is_stutter(text):
        for phrase in noun_phrases(text):
            if (noun := phrase.split()[-1]) not in COLOURS:
                yield from dict.fromkeys((noun, phrase))
