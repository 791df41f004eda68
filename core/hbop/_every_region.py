"""A checked caption for each global and regional region, and tags for the fine ones (appendix D.3)."""

from collections.abc import Sequence

import torch

from polycaption.core._progress import working
from polycaption.core.hbop._candidates import CLOSE_UP, written
from polycaption.core.hbop._grounded import grounded_captions
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._phrasing import Phrasing
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._support import LEAST_SUPPORT
from polycaption.core.hbop._tags import tags_of
from polycaption.core.hbop._views import dimmed, everything
from polycaption.core.hbop._writing import Request


def grounded_hierarchy(scene: Scene, generator: torch.Generator, dropped: list[Caption] | None = None) -> list[Caption]:
    """A region with nothing supported is left out. If that leaves none, the whole photo gets a caption."""
    plain = [region for region in scene.regions if scene.is_featureless(region)]
    others = [region for region in scene.regions if region not in plain]
    with working("Describing every region"):
        sentences = _sentences(scene, [region for region in others if region.level != "fine"], generator)
        fine = [region for region in others if region.level == "fine"]
        tags = tags_of(scene, fine, [sentence.text for sentence in sentences], generator)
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
