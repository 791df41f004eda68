"""A photo with the results of its slow stages, each computed when it is first needed."""

import hashlib
import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import torch
from PIL import Image

from polycaption.core._hub import model_source
from polycaption.core._photos import Photo, read_small
from polycaption.core._progress import working
from polycaption.core.hbop._blank import is_blank
from polycaption.core.hbop._blip import Encoded, blip
from polycaption.core.hbop._detector import Detections
from polycaption.core.hbop._hierarchy import WHOLE, Grouping, Level, Region, build_hierarchy
from polycaption.core.hbop._masks import Features, Masks, features_of, mask_at, segment
from polycaption.core.hbop._support import Checker

T = TypeVar("T")
Box = tuple[int, int, int, int]

_KEPT = 4  # scenes; each holds about 50 MB
_SEGMENTING = "Finding regions"
_NEAR = 0.08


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
    _of_mask: bool = field(default=False, repr=False, compare=False, kw_only=True)
    """Whether BLIP was shown the region's mask, and not its boxes."""

    def _as_json(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if value is not None and not name.startswith("_")}


@dataclass(eq=False)
class Scene:
    photo: Image.Image
    """Reduced to what the models can use."""
    size: tuple[int, int]
    """Of the photo as it was given."""
    grouping: Grouping = field(default_factory=Grouping)
    _stages: dict[object, Any] = field(default_factory=dict, repr=False)

    def regrouped(self, grouping: Grouping) -> "Scene":
        """With another hierarchy of the same masks. The two share every slow stage."""
        return replace(self, grouping=grouping)

    def _stage(self, name: str, make: Callable[[], T]) -> T:
        if name not in self._stages:
            # Heat maps need gradients through these, which nothing made in a caller's inference mode can carry.
            with torch.inference_mode(False), working(name):
                self._stages.setdefault(name, make())
        return self._stages[name]

    @property
    def is_segmented(self) -> bool:
        return _SEGMENTING in self._stages

    @property
    def regions(self) -> list[Region]:
        if self.grouping not in self._stages:
            masks: Masks = self._stage(_SEGMENTING, lambda: segment(self._features))
            self._stages.setdefault(self.grouping, build_hierarchy(masks, self.grouping))
        return self._stages[self.grouping]

    @property
    def _features(self) -> Features:
        return self._stage("Looking for edges", lambda: features_of(self.photo))

    @property
    def encoded(self) -> Encoded:
        return self._stage("Encoding the photo", lambda: blip().remember(blip().embed(self.photo)))

    @property
    def checker(self) -> Checker:
        return self._stage("Preparing the check", lambda: Checker(self.photo))

    @property
    def detections(self) -> Detections:
        return self._stage("Looking for objects", lambda: Detections(self.photo))

    def region_at(self, x: float, y: float) -> Region:
        """The thing at a point, in shares of the photo; or, where SAM finds none, what is near it."""
        found = mask_at(self._features, x, y)
        if len(found.scores):
            return Region("regional", found.boxes, found.pixels[0])
        return Region("regional", torch.tensor([[x - _NEAR, y - _NEAR, x + _NEAR, y + _NEAR]]).clamp(0, 1))

    def crop(self, region: Region) -> Image.Image:
        return self.photo.crop(_in_pixels(region, self.photo.size))

    def is_featureless(self, region: Region = WHOLE) -> bool:
        return is_blank(self.crop(region))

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
    image, size = read_small(photo)
    key = (hashlib.sha256(image.tobytes()).digest(), size, model_source())
    with _lock:
        _recent[key] = scene = _recent.pop(key, None) or Scene(image, size)
        if len(_recent) > _KEPT:
            _recent.popitem(last=False)
    return scene


def forget_scenes() -> None:
    with _lock:
        _recent.clear()
