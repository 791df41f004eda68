"""Captions of one region that the user gives."""

from functools import partial

import torch

from polycaption.core._progress import working
from polycaption.core._words import COLOURS
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._candidates import CLOSE_UP, PICTURE, written
from polycaption.core.hbop._guessing import Guessing, guess_requests
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._naming import Fit, fit_of
from polycaption.core.hbop._phrasing import Phrasing
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._support import LEAST_SUPPORT, are_synonyms
from polycaption.core.hbop._trimming import (
    ending_on,
    is_left_out,
    nouns,
    standalone_things,
    starting_on,
    with_list_closed,
    without_echoes,
    without_stutter,
)
from polycaption.core.hbop._views import dimmed, either, everything
from polycaption.core.hbop._writing import Request

_DIMMING = 3.0
_PENALTY = 2.5
_LONGEST = 15  # tokens, with the prompt
_CROP_SIDE, _MARGIN = 160, 0.2
_TOWARDS_CROP, _TOWARDS_WHOLE = 0.35, -1.0
_CROP_PROMPTS = ((PICTURE, 5), (CLOSE_UP, 2), (CLOSE_UP, 2))  # with the least tokens
_SEEN = 0.0  # the fit from which a thing counts as in the region
_BETTER = 1.0
_FAR_BETTER = 2.0  # a thing that fits better by this than all that a caption names takes its place
_OUTSHONE = 3.0  # a subject must lie this far below the best noun too, since "man" fits even a man poorly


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
        requests += [(around, Request(close, prompt, 0.0, least=least, group=1)) for prompt, least in _CROP_PROMPTS]
        guess = Region(region.level, around.boxes)
        requests += [(guess, request) for request in guess_requests(close, dim, first_group=2)]
        chooser = Guessing(Phrasing(_PENALTY, _LONGEST), partial(scene.detections.scores, region=region))
        candidates = written(photo.beside(crop), requests, chooser, generator)
    own, of_crop, guessed = (
        [without_stutter(c.text) for c in candidates if c.region is its] for its in (region, around, guess)
    )
    if not own and not of_crop:
        return [scene.undescribed(region)]
    first, *others = dict.fromkeys(own or of_crop[:1])  # the crop's, where a loop has spoiled all its own
    with working("Checking captions"):
        offered = _offered(of_crop, guessed)
        fit = fit_of(scene, region, [noun for text in (first, *others, *offered) for noun in nouns(text)])
        trimmed = [_focused(first, offered, fit), *(_trimmed(text, fit) for text in others)]
        texts = list(dict.fromkeys(map(with_list_closed, trimmed)))
        tried = [text for text in texts if fit.best(text) >= _SEEN][:n] or texts[:1]
        support = dict(zip(tried, scene.checker.support([(text, region) for text in tried]), strict=True))
    passed = [scene.caption(text, region, support=support[text]) for text in tried if _holds(text, fit, support[text])]
    return passed or [scene.caption(tried[0], region, "unsupported", support[tried[0]])]


def _offered(of_crop: list[str], guessed: list[str]) -> list[str]:
    """Phrases that could join the box's caption. A guess offers only the one that it opens on."""
    things = [thing for text in of_crop for thing in standalone_things(text)]
    return things + [thing for guess in guessed for thing in standalone_things(guess) if guess.startswith(thing)]


def _holds(text: str, fit: Fit, support: float) -> bool:
    """A small thing has little support, which is of the whole photo too. So it is enough that all its nouns fit."""
    all_fit = all(fit.of.get(noun, _SEEN) >= _SEEN for noun in nouns(text))
    return fit.best(text) >= _SEEN and (support >= LEAST_SUPPORT or all_fit)


def _trimmed(text: str, fit: Fit) -> str:
    """`text` as far as it fits the region. Of bare snow, BLIP says "a person on skis in the snow"."""
    best, said = fit.best(text), nouns(text)
    text = without_echoes(text, are_synonyms, lambda noun, earlier: fit.of[noun] > fit.of[earlier] + _BETTER)
    text = ending_on(text, lambda noun: noun not in COLOURS and fit.of.get(noun, best) >= min(best, fit.absent))
    if said and fit.of[said[0]] < min(best - _OUTSHONE, fit.absent):
        return starting_on(text, lambda noun: noun in fit.of and fit.of[noun] >= _SEEN)
    return text


def _focused(text: str, things: list[str], fit: Fit) -> str:
    """`text` trimmed, and the one of the `things` that fits better, if any.

    A half-hidden chair is often only in the crop's captions, and so is much that is not there at all.
    """
    own, text = fit.best(text), _trimmed(text, fit)
    offered = {thing.split()[-1]: thing for thing in reversed(things) if is_left_out(thing, text)}
    bar = own + _BETTER
    if own <= fit.settled:
        bar = min(bar, max(own, _SEEN))
    better = sorted((noun for noun in offered if fit.of[noun] > bar), key=fit.of.__getitem__, reverse=True)
    new = (noun for noun in better if not any(are_synonyms(noun, said) for said in nouns(text)))
    if (best := next(new, None)) is None:
        return text
    return offered[best] if fit.of[best] > own + _FAR_BETTER else f"{text}, and {offered[best]}"
