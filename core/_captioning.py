"""Captioning and explaining a photo: the calls that the app, the command line and programs share."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from polycaption.core._device import seeded
from polycaption.core._errors import PolycaptionError
from polycaption.core._methods import DEFAULT_METHOD, METHODS
from polycaption.core._photos import Location, Photo
from polycaption.core.hbop._baselines import crop_captions, greedy_captions, nucleus_captions, pnp_captions
from polycaption.core.hbop._heat import heat_map, span_of
from polycaption.core.hbop._paper import paper_captions, paper_hierarchy
from polycaption.core.hbop._scene import Caption, Scene, scene_of
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._settings import Proposing
from polycaption.core.mhcg._store import load_agent

_MOST = 100

_Method = Callable[[Scene, int, torch.Generator], list[Caption]]
_METHODS: dict[str, _Method] = {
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
    n: int = 5,
    seed: int = 0,
    every_region: bool = False,
    agent: Location | None = None,
) -> list[Caption]:
    """`n` captions of a photo, given as a path or a Pillow image. The same seed gives the same captions.

    With `every_region`, each region of the three levels gets a caption, however many that is. With an `agent` (a
    shipped name or a folder) in place of a `method`, the first is its best caption and the rest are samples.
    A featureless photo gets one caption, with a flag.
    """
    return captioner(method=method, n=n, seed=seed, every_region=every_region, agent=agent)(photo)


def captioner(
    *, method: str | None, n: int, seed: int, every_region: bool, agent: Location | None
) -> Callable[[Photo], list[Caption]]:
    """`caption` with its arguments checked and its agent loaded, for use on many photos."""
    if not 1 <= n <= _MOST:
        raise PolycaptionError(f"the number of captions must be from 1 to {_MOST}, not {n}")
    if agent is not None and (method or every_region):
        raise PolycaptionError("an agent captions the whole photo in its own way: give it no method or regions")
    method = method or DEFAULT_METHOD
    if method not in METHODS:
        raise PolycaptionError(f"unknown method '{method}': choose from {', '.join(METHODS)}")
    if every_region and method != "paper":
        raise PolycaptionError(f"the method '{method}' does not caption every region; 'paper' does")
    describe = _METHODS[method] if agent is None else partial(_agent_captions, load_agent(agent))

    def run(photo: Photo) -> list[Caption]:
        scene = scene_of(photo)
        if scene.is_featureless():
            return [scene.featureless()]
        return paper_hierarchy(scene, seeded(seed)) if every_region else describe(scene, n, seeded(seed))

    return run


def _agent_captions(agent: Agent, scene: Scene, n: int, generator: torch.Generator) -> list[Caption]:
    z = agent.perceive([scene.photo])
    samples = agent.propose(z.expand(n - 1, -1), [0.7] * (n - 1), Proposing(), generator) if n > 1 else []
    return [scene.caption(text) for text in agent.describe(z) + samples]


def explain(photo: Photo, text: str, *, word: str | None = None) -> np.ndarray:
    """Where in the photo BLIP finds `text`, or one `word` of it: a 2-D array from 0 to 1 that spans the photo."""
    spans = span_of(text, word)
    return heat_map(scene_of(photo).encoded, text, spans)
