"""Captions of one given region, of every region, and tags for the fine ones (appendix D.3)."""

from collections.abc import Sequence

import torch

from polycaption.core._progress import working
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._candidates import written
from polycaption.core.hbop._choosing import Candidate
from polycaption.core.hbop._grounded import grounded_captions
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._phrasing import Phrasing
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._views import dimmed, either, everything, zero_padded
from polycaption.core.hbop._words import noun_phrases
from polycaption.core.hbop._writing import Request

_PROMPT = "a close up of"
_DIMMING = 3.0
_CROP_SIDE, _MARGIN = 192, 0.2
_LEAST, _LONGEST = 5, 19  # tokens, without and with the prompt
_LONGEST_FINE = 13
_MOST_PIECES = 3  # of a tag's word; more is a stutter, such as "girafrafe"
_LEAST_SUPPORT = 3.0
_LEAST_TAG_SUPPORT = 4.0


def box_captions(scene: Scene, region: Region, n: int, generator: torch.Generator) -> list[Caption]:
    """Up to `n`, the best first.

    The photo dimmed around the region knows the setting but misses small things. A crop sees them, and invents a
    setting. So BLIP writes from both at once, and away from what it would say of the whole photo anyway.
    """
    if scene.is_featureless(region):
        return [scene.featureless(region)]
    model, photo = blip(), scene.encoded
    with working("Writing captions"):
        crop = model.remember(model.embed(scene.crop(region.grown(_MARGIN)), min(_CROP_SIDE, model.side)))
        whole, cut_out = everything(photo.grid), everything(crop.grid)
        dim = either(dimmed(region.patches(photo.grid), _DIMMING), after=len(cut_out))
        guides = ((either(cut_out, before=len(whole)), 0.35), (either(whole, after=len(cut_out)), -1.0))
        requests = [(region, Request(dim, _PROMPT, 0.0, guides, least=_LEAST))] * (2 * n - 1)
        candidates = written(photo.beside(crop), requests, Phrasing(1.5, _LONGEST), generator)
    return _checked(scene, list(dict.fromkeys(candidates))[:n]) or [scene.undescribed(region)]


def grounded_hierarchy(scene: Scene, generator: torch.Generator) -> list[Caption]:
    """For each region a caption, a tag at the fine level, or a flag. One with nothing supported is left out."""
    regions, model = scene.regions, blip()
    plain, whole = [region for region in regions if scene.is_featureless(region)], everything(model.grid)

    def request(region: Region) -> Request:
        if region.level == "fine":  # a small region's patches alone give broken English, but often the right word
            return Request(zero_padded(region.patches(model.grid), 0), _PROMPT, 0.0)
        return Request(dimmed(region.patches(model.grid), _DIMMING + 1), _PROMPT, 0.0, ((whole, -1.0),), least=_LEAST)

    with working("Writing captions"):
        large, fine = (
            written(
                scene.encoded,
                [(r, request(r)) for r in regions if r.level in levels and r not in plain],
                phrasing,
                generator,
            )
            for levels, phrasing in [
                (("global", "regional"), Phrasing(0.7, _LONGEST)),
                (("fine",), Phrasing(0.0, _LONGEST_FINE)),
            ]
        )
    sentences, tags = _checked(scene, large), _tags(scene, fine)
    found = {caption._region: caption for caption in [*sentences, *tags, *map(scene.featureless, plain)]}
    described = [found[region] for region in regions if region in found and found[region].flag != "unsupported"]
    return described or list(grounded_captions(scene, 1, generator))


def _checked(scene: Scene, candidates: Sequence[Candidate]) -> list[Caption]:
    """Those that the picture supports. If it supports none, the first, with a flag."""
    if not candidates:
        return []
    with working("Checking captions"):
        values = scene.checker.support([(candidate.text, candidate.region) for candidate in candidates])
    pairs = list(zip(candidates, values, strict=True))
    supported = [scene.caption(c.text, c.region, support=value) for c, value in pairs if value >= _LEAST_SUPPORT]
    return supported or [scene.caption(candidates[0].text, candidates[0].region, "unsupported", values[0])]


def _tags(scene: Scene, candidates: Sequence[Candidate]) -> list[Caption]:
    """Of each caption's noun phrases, the one that fits its region best. A tag is given once, where it fits best."""
    claims = [
        (phrase, candidate.region)
        for candidate in candidates
        for phrase in noun_phrases(candidate.text)
        if all(len(blip().token_ids(word)) <= _MOST_PIECES for word in phrase.split())
    ]
    if not claims:
        return []
    with working("Checking captions"):
        own = scene.checker.cosines(claims)[0].tolist()
    tags: list[Caption] = []
    for support, (phrase, region) in sorted(zip(own, claims, strict=True), key=lambda pair: -pair[0]):
        if support >= _LEAST_TAG_SUPPORT and not any(phrase == tag.text or region is tag._region for tag in tags):
            tags.append(scene.caption(phrase, region, support=support))
    return tags
