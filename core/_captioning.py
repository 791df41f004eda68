"""Captioning and explaining a photo: the calls that the app, the command line and programs share."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import torch
from PIL import Image

from polycaption.core._device import seeded
from polycaption.core._errors import PhotoError, PolycaptionError
from polycaption.core._methods import DEFAULT_METHOD, METHODS
from polycaption.core._photos import Location, Photo
from polycaption.core.hbop._baselines import crop_captions, greedy_captions, nucleus_captions, pnp_captions
from polycaption.core.hbop._box import box_captions
from polycaption.core.hbop._every_region import grounded_hierarchy
from polycaption.core.hbop._grounded import grounded_captions, quick_captions
from polycaption.core.hbop._heat import heat_map, span_of
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._paper import paper_captions, paper_hierarchy
from polycaption.core.hbop._scene import Caption, Scene, scene_of
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._settings import Proposing
from polycaption.core.mhcg._store import load_agent

_MOST = 100

Method = Callable[[Scene, int, torch.Generator], Iterable[Caption]]
METHOD_FUNCTIONS: dict[str, Method] = {
    "grounded": grounded_captions,
    "quick": quick_captions,
    "paper": paper_captions,
    "crop": crop_captions,
    "nucleus": nucleus_captions,
    "greedy": greedy_captions,
    "pnp": pnp_captions,
}


def caption(
    photo: Photo,
    *,
    method: str | None = None,
    n: int | None = None,
    seed: int = 0,
    every_region: bool = False,
    agent: Location | None = None,
    box: Sequence[float] | None = None,
) -> list[Caption]:
    """`n` captions of a photo, given as a path or a Pillow image. The same seed gives the same captions.

    `n` is 5 by default, and 1 for a `box`: x0, y0, x1, y1 in pixels of the upright photo. A method that checks its
    captions gives fewer if the photo supports fewer. With `every_region`, the regions of the three levels get a
    caption each, however many that is. With an `agent` (a shipped name or a folder) in place of a `method`, the
    first is its best caption and the rest are samples. A featureless photo or box gets one caption, with a flag.
    """
    return list(captioner(method=method, n=n, seed=seed, every_region=every_region, agent=agent, box=box)(photo))


def iter_captions(photo: Photo, *, n: int = 5, seed: int = 0) -> Iterator[Caption]:
    """The captions of `caption` by the method `grounded`, as they come: the first before the photo is segmented."""
    return iter(captioner(method="grounded", n=n, seed=seed, every_region=False, agent=None, box=None)(photo))


def captioner(
    *,
    method: str | None,
    n: int | None,
    seed: int,
    every_region: bool,
    agent: Location | None,
    box: Sequence[float] | None,
) -> Callable[[Photo], Iterable[Caption]]:
    """`caption` with its arguments checked and its agent loaded, for use on many photos."""
    count = n if n is not None else 5 if box is None else 1
    if not 1 <= count <= _MOST:
        raise PolycaptionError(f"the number of captions must be from 1 to {_MOST}, not {n}")
    if agent is not None and (method or every_region or box is not None):
        raise PolycaptionError("an agent captions the whole photo in its own way: give it no method or regions")
    method = method or DEFAULT_METHOD
    if method not in METHODS:
        raise PolycaptionError(f"unknown method '{method}': choose from {', '.join(METHODS)}")
    if every_region and method not in ("grounded", "paper"):
        raise PolycaptionError(f"the method '{method}' does not caption every region; 'grounded' and 'paper' do")
    if box is not None and (every_region or method != "grounded"):
        raise PolycaptionError("a box is one region, which the method 'grounded' captions: ask for no other")
    if box is not None and not (len(box) == 4 and box[0] < box[2] and box[1] < box[3]):
        raise PolycaptionError(f"the box {_shown(box)} must be X0,Y0,X1,Y1, with X0 below X1 and Y0 below Y1")
    speaker = None if agent is None else load_agent(agent)

    def run(photo: Photo) -> Iterable[Caption]:
        scene = scene_of(photo)
        if box is not None:
            return box_captions(scene, _region(box, scene, photo), count, seeded(seed))
        if speaker and not scene.is_featureless():
            return _agent_captions(speaker, scene, count, seeded(seed))
        return region_captions(scene, method, seed) if every_region else scene_captions(scene, method, count, seed)

    return run


def scene_captions(
    scene: Scene, method: str, n: int, seed: int, dropped: list[Caption] | None = None
) -> Iterable[Caption]:
    """The candidates that `grounded` finds unsupported go to `dropped`."""
    if scene.is_featureless():
        return [scene.featureless()]
    if method == "grounded":
        return grounded_captions(scene, n, seeded(seed), dropped)
    return METHOD_FUNCTIONS[method](scene, n, seeded(seed))


def region_captions(scene: Scene, method: str, seed: int, dropped: list[Caption] | None = None) -> list[Caption]:
    if scene.is_featureless():
        return [scene.featureless()]
    return (
        paper_hierarchy(scene, seeded(seed)) if method == "paper" else grounded_hierarchy(scene, seeded(seed), dropped)
    )


def _shown(box: Sequence[float]) -> str:
    return ",".join(f"{value:g}" for value in box)


def _region(box: Sequence[float], scene: Scene, photo: Photo) -> Region:
    """The part of `box` that is in the photo."""
    shares = (torch.tensor([list(map(float, box))]) / torch.tensor(scene.size * 2)).clamp(0, 1)
    if ((shares[0, 2:] - shares[0, :2]) * torch.tensor(scene.size)).min() < 0.99:
        name, (width, height) = "the photo" if isinstance(photo, Image.Image) else photo, scene.size
        raise PhotoError(f"{name}: the box {_shown(box)} covers none of its {width} × {height} pixels")
    return Region("regional", shares)


def _agent_captions(agent: Agent, scene: Scene, n: int, generator: torch.Generator) -> list[Caption]:
    ((_, seen),) = agent.look_closely([scene.photo])
    z = seen.latents
    samples = agent.propose(z.expand(n - 1, -1), [0.7] * (n - 1), Proposing(), generator) if n > 1 else []
    return [scene.caption(text) for text in agent.describe(z, glimpsed=seen) + samples]


def explain(photo: Photo, text: str, *, word: str | None = None) -> np.ndarray:
    """Where in the photo BLIP finds `text`, or one `word` of it: a 2-D array from 0 to 1 that spans the photo."""
    spans = span_of(text, word)
    return heat_map(scene_of(photo).encoded, text, spans)
