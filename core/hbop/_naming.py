"""How well a noun fits what is in a box."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from polycaption.core._words import singular
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._scene import Scene
from polycaption.core.hbop._support import close_fits
from polycaption.core.hbop._trimming import nouns

AN_OBJECT = -5.5  # the detector's score from which a box holds an object
_NEUTRAL = -4.5  # and that which adds nothing to a fit
_DETECTOR, _SIGLIP = 0.75, 0.15  # their weights for an object
_BEHIND_BEST = 0.5  # the detector's weight on the background
_SURROUNDINGS = 0.25
# The detector finds "vegetable" as well as "carrot", and a wide word would take the exact one's place.
_KINDS = """animal appliance beverage container creature dessert device dish drink food fruit furniture human item
    machine meal object pet piece product section set snack structure thing toy vegetable vehicle"""
TOO_WIDE = frozenset(_KINDS.split())
_FOR_WIDTH = 1.0  # what such a word loses of its fit


@dataclass(frozen=True)
class Fit:
    of: dict[str, float]
    """From 0 up, a thing counts as in the box."""
    absent: float = -1.0
    """Below this, it may be cut from a caption."""
    settled: float = math.inf
    """Above this, it is the box's one object, and another noun that fits about as well is only its second name."""

    def best(self, text: str) -> float:
        return max((self.of[noun] for noun in nouns(text) if noun in self.of), default=-math.inf)


def fit_of(scene: Scene, region: Region, names: Sequence[str]) -> Fit:
    """The detector has most of the say if it finds an object there. If not, SigLIP takes a close look."""
    found = scene.detections.scores(names, region)
    if (best := max(found.values(), default=-math.inf)) >= AN_OBJECT:
        # SigLIP would hardly save a name that scores lower, so it need not embed one.
        rough = scene.checker.fits([name for name in names if found[name] >= AN_OBJECT], region)
        fits = {name: _DETECTOR * (found[name] - _NEUTRAL) + _SIGLIP * rough.get(name, 0) for name in names}
        return Fit(_favouring_exact(fits), absent=0.5, settled=1.5)
    seen = region.surroundings(_SURROUNDINGS, scene.photo.size)
    close = close_fits(names, scene.crop(seen), region.within(seen))
    return Fit(_favouring_exact({name: close[name] - _BEHIND_BEST * (best - found[name]) for name in names}))


def _favouring_exact(fits: dict[str, float]) -> dict[str, float]:
    return {name: fit - _FOR_WIDTH * (singular(name) in TOO_WIDE) for name, fit in fits.items()}
