"""A checked caption for each global and regional region, and tags for the fine ones (appendix D.3)."""

from collections.abc import Sequence

import torch

from polycaption.core._progress import working
from polycaption.core._words import noun_phrases
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._candidates import CLOSE_UP, written
from polycaption.core.hbop._grounded import grounded_captions
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._phrasing import Phrasing
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._support import LEAST_SUPPORT
from polycaption.core.hbop._views import dimmed, everything, zero_padded
from polycaption.core.hbop._writing import Request

_MOST_PIECES = 3  # of a tag's word; more is a stutter, such as "girafrafe"
_LEAST_TAG_SUPPORT = 4.0


def grounded_hierarchy(scene: Scene, generator: torch.Generator, dropped: list[Caption] | None = None) -> list[Caption]:
    """A region with nothing supported is left out. If that leaves none, the whole photo gets a caption."""
    plain = [region for region in scene.regions if scene.is_featureless(region)]
    others = [region for region in scene.regions if region not in plain]
    with working("Describing every region"):
        sentences = _sentences(scene, [region for region in others if region.level != "fine"], generator)
        tags = _tags(scene, [region for region in others if region.level == "fine"], generator)
    captions = [*map(scene.featureless, plain), *(caption for caption in sentences + tags if not caption.flag)]
    if dropped is not None:
        dropped += [caption for caption in sentences + tags if caption.flag]
    in_order = sorted(captions, key=lambda caption: scene.regions.index(caption._region))
    return in_order or list(grounded_captions(scene, 1, generator))


def _sentences(scene: Scene, regions: Sequence[Region], generator: torch.Generator) -> list[Caption]:
    grid = scene.encoded.grid
    away = ((everything(grid), -1.0),)
    requests = [(region, Request(dimmed(region.patches(grid), 4), CLOSE_UP, 0.0, away, least=5)) for region in regions]
    claims = [(c.text, c.region) for c in written(scene.encoded, requests, Phrasing(0.7, max_length=19), generator)]
    checked = zip(claims, scene.checker.support(claims), strict=True)
    return [scene.caption(*claim, None if value >= LEAST_SUPPORT else "unsupported", value) for claim, value in checked]


def _tags(scene: Scene, regions: Sequence[Region], generator: torch.Generator) -> list[Caption]:
    """A small region's patches alone give broken English, but often the right word in it.

    Its tag is the noun phrase that fits the region best. Each tag is given once, where it fits best.
    """
    grid = scene.encoded.grid
    requests = [(region, Request(zero_padded(region.patches(grid), 0), CLOSE_UP, 0.0)) for region in regions]
    claims = [
        (phrase, candidate.region)
        for candidate in written(scene.encoded, requests, Phrasing(0.0, max_length=13), generator)
        for phrase in noun_phrases(candidate.text)
        if all(len(blip().token_ids(word)) <= _MOST_PIECES for word in phrase.split())
    ]
    checked = zip(scene.checker.cosines(claims)[0].tolist(), claims, strict=True)
    tags: list[Caption] = []
    for support, (phrase, region) in sorted(checked, key=lambda pair: -pair[0]):
        if not any(phrase == tag.text or region is tag._region for tag in tags):
            tags.append(
                scene.caption(phrase, region, None if support >= _LEAST_TAG_SUPPORT else "unsupported", support)
            )
    return tags
