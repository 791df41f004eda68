"""Which nouns could name what is in a box, and how well each one fits it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from polycaption.core._words import SMALL, is_plural, is_verb
from polycaption.core.hbop._blip import Encoded, blip
from polycaption.core.hbop._candidates import CLOSE_UP
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._scene import Scene
from polycaption.core.hbop._support import close_fits
from polycaption.core.hbop._trimming import nouns

_LIKELY, _GUESSES = 60, 2
_AN_OBJECT = -5.5  # the detector's score from which a box holds an object
_NEUTRAL = -4.5  # and that which adds nothing to a fit
_DETECTOR, _SIGLIP = 0.75, 0.15  # their weights for an object
_BEHIND_BEST = 0.5  # the detector's weight on the background
_SURROUNDINGS = 0.25


@dataclass(frozen=True)
class Fit:
    of: dict[str, float]
    """From 0 up, a thing counts as in the box."""
    absent: float = -1.0
    """Below this, it may be cut from a caption."""
    settled: float = math.inf
    """Above this, it is the box's one object, and another noun that fits about as well is only its second name."""
    far_better: float = 2.0
    """A thing that fits better by this than all that a caption names takes its place."""

    def best(self, text: str) -> float:
        return max((self.of[noun] for noun in nouns(text) if noun in self.of), default=-math.inf)


@torch.no_grad()
def guesses(scene: Scene, region: Region, encoded: Encoded, views: Sequence[torch.Tensor]) -> list[str]:
    """Openings like "a purse": of the words that BLIP finds likely in `views`, those that the detector finds best.

    Left to itself, BLIP opens on whoever carries the purse. A guess may be half a name, as "a surf" is.
    """
    model = blip()
    ids = torch.tensor([model.prompt_ids(f"{CLOSE_UP} a")] * len(views), device=model.model.device)
    hidden, _ = model.decode(ids, encoded, torch.stack(list(views)))
    likeliest = model.logits(hidden[:, -1]).softmax(1).sum(0).argsort(descending=True)[: 10 * _LIKELY]
    words = [word for word in model.pieces(likeliest.tolist()) if _may_follow_a(word)][:_LIKELY]
    scores = scene.detections.scores(words, region)
    return [f"a {word}" for word in sorted(words, key=lambda word: -scores[word])[:_GUESSES]]


def _may_follow_a(word: str) -> bool:
    is_word = word.isascii() and word.isalpha() and len(word) > 1
    return is_word and not (word in SMALL or is_verb(word) or is_plural(word))


def fit_of(scene: Scene, region: Region, names: Sequence[str]) -> Fit:
    """The detector has most of the say if it finds an object there. If not, SigLIP takes a close look."""
    found = scene.detections.scores(names, region)
    if (best := max(found.values(), default=-math.inf)) >= _AN_OBJECT:
        # SigLIP would hardly save a name that scores lower, so it need not embed one.
        rough = scene.checker.fits([name for name in names if found[name] >= _AN_OBJECT], region)
        fits = {name: _DETECTOR * (found[name] - _NEUTRAL) + _SIGLIP * rough.get(name, 0) for name in names}
        return Fit(fits, absent=0.5, settled=1.5, far_better=1.5)
    seen = region.surroundings(_SURROUNDINGS, scene.photo.size)
    close = close_fits(names, scene.crop(seen), region.within(seen))
    return Fit({name: close[name] - _BEHIND_BEST * (best - found[name]) for name in names})
