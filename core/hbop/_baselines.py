"""The methods that HBoP is compared with."""

from functools import reduce

import torch

from polycaption.core.hbop._blip import Encoded, blip
from polycaption.core.hbop._heat import heat_map, span_of
from polycaption.core.hbop._paper import PROMPT, chosen_regions, sample_distinct
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._views import either, everything, zero_padded
from polycaption.core.hbop._writing import Request, Sampling, write

_NUCLEUS = Sampling(top_k=0, top_p=0.9, max_length=30)
_PNP_PATCHES = 20


def _whole(encoded: Encoded, temperatures: list[float], generator: torch.Generator) -> list[str]:
    view = everything(encoded.grid)
    requests = [Request(view, PROMPT, temperature) for temperature in temperatures]
    return write(blip(), encoded, requests, _NUCLEUS, generator)


def greedy_captions(scene: Scene, n: int, generator: torch.Generator) -> list[Caption]:
    """The paper's BLIP (-NS): one caption, `n` times."""
    return [scene.caption(_whole(scene.encoded, [0.0], generator)[0])] * n


def nucleus_captions(scene: Scene, n: int, generator: torch.Generator) -> list[Caption]:
    """The paper's BLIP (+NS)."""
    return [scene.caption(text) for text in _whole(scene.encoded, [1.0] * n, generator)]


def small_nucleus_captions(scene: Scene, n: int, generator: torch.Generator) -> list[Caption]:
    """The same in a third of the time, from a smaller picture."""
    return [scene.caption(text) for text in _whole(blip().glance(scene.photo), [0.7] * n, generator)]


def crop_captions(scene: Scene, n: int, generator: torch.Generator) -> list[Caption]:
    """The paper's regions, each cut out and encoded as a photo of its own."""
    model, regions = blip(), chosen_regions(scene.regions, n)
    distinct = list(dict.fromkeys(regions))
    crops = [model.glance(scene.crop(region)) for region in distinct]
    view = everything(crops[0].grid)
    views = [either(view, before=i * len(view), after=(len(crops) - 1 - i) * len(view)) for i in range(len(crops))]
    requests = [Request(own, PROMPT, 0.0) for own in views]
    texts = dict(zip(distinct, write(model, reduce(Encoded.beside, crops), requests, _NUCLEUS, generator), strict=True))
    return [scene.caption(texts[region], region) for region in regions]


def pnp_captions(scene: Scene, n: int, generator: torch.Generator) -> list[Caption]:
    """PnP-VQA: each caption sees 20 patches, drawn by GradCAM. The greedy caption stands in for its question."""
    (question,) = _whole(scene.encoded, [0.0], generator)
    heat = torch.from_numpy(heat_map(scene.encoded, question, span_of(question, None))).flatten() + 1e-6
    drawn = torch.multinomial(heat.expand(n, -1), min(_PNP_PATCHES, len(heat)), generator=generator)
    views = [zero_padded(patches, 0) for patches in torch.zeros(n, len(heat), dtype=torch.bool).scatter(1, drawn, True)]
    return [scene.caption(text) for text in sample_distinct(scene, views, generator)]
