"""Captions of one region that the user gives."""

import torch

from polycaption.core._progress import working
from polycaption.core._words import things_left_out
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._candidates import CLOSE_UP, PICTURE, written
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._phrasing import Phrasing
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._support import LEAST_SUPPORT, Checker
from polycaption.core.hbop._views import dimmed, either, everything
from polycaption.core.hbop._writing import Request

_DIMMING = 3.0
_CROP_SIDE, _MARGIN = 192, 0.2
_TOWARDS_CROP, _TOWARDS_WHOLE = 0.35, -1.0
_SURROUNDINGS = 0.6
_SEEN = 5.0  # the support that a thing needs to be added


def box_captions(scene: Scene, region: Region, n: int, generator: torch.Generator) -> list[Caption]:
    """Up to `n` that the picture supports, the likeliest first. If it supports none, that one, with a flag.

    The photo dimmed around the region knows the setting but misses small things. A crop sees them, and invents a
    setting. So BLIP writes from both at once, and away from what it would say of the whole photo anyway.
    """
    if scene.is_featureless(region):
        return [scene.featureless(region)]
    model, photo, around = blip(), scene.encoded, region.grown(_MARGIN)
    with working("Writing captions"):
        crop = model.remember(model.embed(scene.crop(around), min(_CROP_SIDE, model.side)))
        whole, cut_out = everything(photo.grid), everything(crop.grid)
        dim = either(dimmed(region.patches(photo.grid), _DIMMING), after=len(cut_out))
        close = either(cut_out, before=len(whole))
        guides = ((close, _TOWARDS_CROP), (either(whole, after=len(cut_out)), _TOWARDS_WHOLE))
        requests = [(region, Request(dim, CLOSE_UP, 0.0, guides, least=5))] * (2 * n - 1)
        requests.append((around, Request(close, PICTURE, 0.0, least=5, apart=True)))
        candidates = written(photo.beside(crop), requests, Phrasing(1.5, max_length=19), generator)
    if not candidates:
        return [scene.undescribed(region)]
    # Where a loop has spoiled all the others, the crop's own caption is left.
    texts = list(dict.fromkeys(item.text for item in candidates if item.region is candidates[0].region))[:n]
    with working("Checking captions"):
        if candidates[-1].region is around:
            texts[0] = _completed(texts[0], candidates[-1].text, scene, region)
        support = dict(zip(texts, scene.checker.support([(text, region) for text in texts]), strict=True))
    supported = [scene.caption(text, region, support=support[text]) for text in texts if support[text] >= LEAST_SUPPORT]
    return supported or [scene.caption(texts[0], region, "unsupported", support[texts[0]])]


def _completed(text: str, of_crop: str, scene: Scene, region: Region) -> str:
    """`text`, and the one thing more of the crop's own caption that a close look at the region bears out best, if any.

    A half-hidden chair is often only in that caption, and so is much that is not there at all.
    """
    if not (things := things_left_out(text, of_crop)):
        return text
    seen = region.surroundings(_SURROUNDINGS, scene.photo.size)
    inner = region.within(seen)
    support, _ = Checker(scene.crop(seen)).cosines([(f"a photo of {thing}", inner) for thing in things])
    return f"{text}, and {things[int(support.argmax())]}" if support.max() >= _SEEN else text
