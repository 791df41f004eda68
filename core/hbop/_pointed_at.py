"""The caption of a region that the user points at."""

import torch

from polycaption.core._progress import working
from polycaption.core.hbop._box import box_captions
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._region_sentences import sentences_of
from polycaption.core.hbop._scene import Caption, Scene

_LARGE = 0.15  # of the photo


def caption_of(scene: Scene, region: Region, generator: torch.Generator) -> Caption:
    """A small thing is best seen in its box. The box of the sky holds the bus too, so a large one goes by its mask."""
    x0, y0, x1, y1 = region.box
    if region.mask is not None and (x1 - x0) * (y1 - y0) >= _LARGE and not scene.is_featureless(region):
        with working("Writing captions"):
            sentences = sentences_of(scene, [region], generator)
        if sentences and not sentences[0].flag:
            return sentences[0]
    return box_captions(scene, region, 1, generator)[0]
