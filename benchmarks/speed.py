"""How long `grounded` takes beside transformers' `generate` and a plain HBoP, in turn on each photo, in float32."""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from segment_anything import SamAutomaticMaskGenerator
from torch import nn

from polycaption.core import caption, iter_captions
from polycaption.core._hub import copy_sharing_frozen
from polycaption.core._linear import retype_linear
from polycaption.core._photos import find_photos, read_photo
from polycaption.core._progress import reporting
from polycaption.core.hbop import _scene
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._hierarchy import Grouping, build_hierarchy
from polycaption.core.hbop._masks import Masks, sam
from polycaption.core.hbop._paper import PROMPT, chosen_regions

RATIOS = [
    ("grounded", "generate"),
    ("quick", "generate"),
    ("first caption", "masks ready"),
    ("new region", "grounded"),
    ("first region", "grounded"),
]
Seconds = dict[str, list[float]]


@contextmanager
def timed(seconds: Seconds, name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds[name].append(time.perf_counter() - start)


@cache
def stock(model: nn.Module) -> Any:
    """With torch's own linear layers, as its library loads it."""
    model = copy_sharing_frozen(model)
    retype_linear(model, nn.Linear)
    return model


def generate(photo: Image.Image) -> None:
    model = blip()
    ids = torch.tensor([[*model.prompt_ids(PROMPT), model.end]], device=model.model.device)
    options = {"do_sample": True, "top_p": 0.9, "num_return_sequences": 5, "max_length": 30}
    stock(model.model).generate(model.pixels(photo), ids, **options)


def plain(photo: Image.Image) -> None:
    """The stock mask generator, one pass of BLIP's encoder, and `generate` on the patches of each of five regions."""
    found = SamAutomaticMaskGenerator(stock(sam())).generate(np.array(photo))
    boxes = torch.tensor([mask["bbox"] for mask in found]).reshape(-1, 4) / torch.tensor(photo.size * 2)
    boxes[:, 2:] += boxes[:, :2]
    pixels = torch.from_numpy(np.array([mask["segmentation"] for mask in found]))
    regions = build_hierarchy(Masks(pixels, boxes, torch.tensor([mask["predicted_iou"] for mask in found])), Grouping())
    model = blip()
    patches = stock(model.model).vision_model(model.pixels(photo)).last_hidden_state[0, 1:]
    ids = torch.tensor([model.prompt_ids(PROMPT)], device=model.model.device)
    for region in chosen_regions(regions, 5):
        shown = patches[region.patches(model.grid)][None]
        options = {"do_sample": True, "top_k": 50, "min_length": 10, "max_length": 20, "eos_token_id": model.end}
        stock(model.model).text_decoder.generate(ids, encoder_hidden_states=shown, **options)


def grounded(photo: Image.Image, seconds: Seconds) -> None:
    """With the moments at which its first caption and its masks were there, and the time in each stage."""
    _scene.forget_scenes()
    start, begun, stages = time.perf_counter(), {}, defaultdict[str, float](float)

    def listen(task: str, done: int, total: int) -> None:
        if not done:
            begun[task] = time.perf_counter()
        elif done == total:
            stages[task] += time.perf_counter() - begun[task]
            if task == "Finding regions":
                seconds["masks ready"].append(time.perf_counter() - start)

    with timed(seconds, "grounded"), reporting(listen):
        captions = iter_captions(photo)
        with timed(seconds, "first caption"):
            next(captions)
        list(captions)
    for task, spent in stages.items():
        seconds[f"grounded, {task.lower()}"].append(spent)


def one_photo(photo: Image.Image, seconds: Seconds) -> None:
    with timed(seconds, "generate"):
        generate(photo)
    grounded(photo, seconds)
    with timed(seconds, "first region"):  # with the detector's pass over the photo, which only boxes need
        _ = _scene.scene_of(photo).detections
        with timed(seconds, "new region"):
            caption(photo, box=(photo.width // 3, photo.height // 3, photo.width * 2 // 3, photo.height * 2 // 3))
    _scene.forget_scenes()
    with timed(seconds, "quick"):
        caption(photo, method="quick")


def show(seconds: Seconds, ratios: list[tuple[str, str]]) -> None:
    for name, values in sorted(seconds.items()):
        print(f"{name}: median {np.median(values):.2f} s")
    for over, under in ratios:
        low, median, high = np.percentile(np.divide(seconds[over], seconds[under]), [0, 50, 100])
        print(f"{over} / {under}: median {median:.3f}, from {low:.2f} to {high:.2f}", flush=True)


def main(folder: Path, count: int, plain_count: int) -> None:
    torch.manual_seed(0)
    warm_up, *photos = map(read_photo, find_photos([folder])[: 1 + count])
    one_photo(warm_up, defaultdict(list))
    seconds: Seconds = defaultdict(list)
    for photo in photos:
        one_photo(photo, seconds)
    show(seconds, RATIOS)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory: {peak / 1e9:.1f} GB")

    if plain_count:
        seconds = defaultdict(list)
        for photo in photos[:plain_count]:
            grounded(photo, seconds)
            with timed(seconds, "plain"):
                plain(photo)
        show({name: seconds[name] for name in ("plain", "grounded")}, [("plain", "grounded")])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="IMAGES")
    parser.add_argument("--count", type=int, default=10, help="photos (default: %(default)s)")
    parser.add_argument("--plain-count", type=int, default=2, help="photos for the plain HBoP, at minutes each")
    with tempfile.TemporaryDirectory() as empty:
        os.environ["POLYCAPTION_CACHE"] = empty  # so that no word is encoded already
        main(**vars(parser.parse_args()))
