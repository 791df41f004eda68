"""A photo with the results of its slow stages, each computed when it is first needed."""

import hashlib
import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from PIL import Image

from polycaption.core._hub import model_source
from polycaption.core._photos import Photo, read_photo
from polycaption.core._progress import working
from polycaption.core.hbop._blip import Encoded, blip
from polycaption.core.hbop._hierarchy import WHOLE, Level, Region, build_hierarchy
from polycaption.core.hbop._masks import segment
from polycaption.core.hbop._support import Checker

Box = tuple[int, int, int, int]

_LONGEST_SIDE = 1024
_KEPT = 4  # scenes; each holds about 50 MB
_FLAT = 2.0  # of 255: the spread of a blank wall's pixels, JPEG's noise included


@dataclass(frozen=True)
class Caption:
    text: str
    level: Level
    """"whole", "global", "regional" or "fine"."""
    box: Box
    """x0, y0, x1, y1 in pixels of the upright photo."""
    flag: str | None = None
    """"featureless" where there was nothing to describe; "unsupported" where no caption passed the check."""
    _region: Region = field(default=WHOLE, repr=False, compare=False)
    support: float | None = field(default=None, kw_only=True)
    """How well the picture bears the caption out, from a method that checks: 100 times a cosine in SigLIP's space."""

    def _as_json(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value is not None and not name.startswith("_")}


@dataclass(eq=False)
class Scene:
    photo: Image.Image
    """Reduced to what the models can use."""
    size: tuple[int, int]
    """Of the photo as it was given."""

    @cached_property
    def regions(self) -> list[Region]:
        with working("Finding regions"):
            return build_hierarchy(segment(self.photo))

    @cached_property
    def encoded(self) -> Encoded:
        # Heat maps need gradients through this, which nothing made in a caller's inference mode can carry.
        with torch.inference_mode(False), working("Encoding the photo"):
            model = blip()
            return model.remember(model.embed(self.photo))

    @cached_property
    def checker(self) -> Checker:
        return Checker(self.photo)

    def crop(self, region: Region) -> Image.Image:
        return self.photo.crop(_in_pixels(region, self.photo.size))

    def is_featureless(self, region: Region = WHOLE) -> bool:
        small = np.asarray(self.crop(region).resize((64, 64), Image.Resampling.BOX), dtype=np.float32)
        return bool(small.std((0, 1)).max() < _FLAT)

    def caption(
        self, text: str, region: Region = WHOLE, flag: str | None = None, support: float | None = None
    ) -> Caption:
        rounded = None if support is None else round(support, 1)
        return Caption(text, region.level, _in_pixels(region, self.size), flag, region, support=rounded)

    def featureless(self, region: Region = WHOLE) -> Caption:
        return self.caption("a plain, featureless " + ("picture" if region is WHOLE else "area"), region, "featureless")

    def undescribed(self, region: Region = WHOLE) -> Caption:
        return self.caption("nothing that could be put into words", region, "unsupported")


def _in_pixels(region: Region, size: tuple[int, int]) -> Box:
    x0, y0, x1, y1 = (round(share * length) for share, length in zip(region.box, size * 2, strict=True))
    x0, y0 = min(x0, size[0] - 1), min(y0, size[1] - 1)
    return x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)


_recent: OrderedDict[tuple[object, ...], Scene] = OrderedDict()
_lock = threading.Lock()


def scene_of(photo: Photo) -> Scene:
    """The last few scenes are kept by content, so that explaining a caption does not encode its photo again."""
    image = read_photo(photo)
    size = image.size
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE), Image.Resampling.BICUBIC)
    key = (hashlib.sha256(image.tobytes()).digest(), size, model_source())
    with _lock:
        _recent[key] = scene = _recent.pop(key, None) or Scene(image, size)
        if len(_recent) > _KEPT:
            _recent.popitem(last=False)
    return scene


def forget_scenes() -> None:
    with _lock:
        _recent.clear()
