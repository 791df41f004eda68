"""HBoP as the paper has it: a region's patches alone, zero-padded, captioned by PnP-VQA's sampling."""

import itertools
from collections.abc import Sequence
from typing import Literal

import torch

from polycaption.core._progress import working
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._hierarchy import WHOLE, Region
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._views import zero_padded
from polycaption.core.hbop._writing import Request, Sampling, write

PROMPT = "this is a picture of"
_DRAWS = 5

Padding = Literal["none", "longest", "full"]
"""The paper does not say how far it pads: not at all, to the largest region of the batch, or to all of E_X."""


def chosen_regions(regions: Sequence[Region], n: int) -> list[Region]:
    """`n` regions from the global and regional levels, in turn and largest first: two and three of five."""
    levels = [[region for region in regions if region.level == level] for level in ("regional", "global")]
    in_turn = [region for pair in itertools.zip_longest(*levels) for region in pair if region] or [WHOLE]
    return sorted(itertools.islice(itertools.cycle(in_turn), n), key=lambda region: region.level)


def paper_captions(scene: Scene, n: int, generator: torch.Generator, padding: Padding = "longest") -> list[Caption]:
    return _describe(scene, chosen_regions(scene.regions, n), generator, padding)


def paper_hierarchy(scene: Scene, generator: torch.Generator) -> list[Caption]:
    """A caption for every region of the three levels."""
    return _describe(scene, scene.regions or [WHOLE], generator, "longest")


def _describe(scene: Scene, regions: Sequence[Region], generator: torch.Generator, padding: Padding) -> list[Caption]:
    patches = [region.patches(blip().grid) for region in regions]
    length = {"none": 0, "longest": max(int(chosen.sum()) for chosen in patches), "full": 1 + blip().grid ** 2}[padding]
    with working("Writing captions"):
        texts = sample_distinct(scene, [zero_padded(chosen, length) for chosen in patches], generator)
    return [scene.caption(text, region) for text, region in zip(texts, regions, strict=True)]


def sample_distinct(scene: Scene, views: Sequence[torch.Tensor], generator: torch.Generator) -> list[str]:
    """A top-k sample for each view. As in PnP-VQA, one that repeats an earlier one is drawn again."""
    texts, open_rows = [""] * len(views), list(range(len(views)))
    for _ in range(_DRAWS):
        requests = [Request(views[row], PROMPT) for row in open_rows]
        for row, text in zip(open_rows, write(blip(), scene.encoded, requests, Sampling(), generator), strict=True):
            texts[row] = text
        open_rows = [row for row, text in enumerate(texts) if not text or text in texts[:row]]
    return texts
