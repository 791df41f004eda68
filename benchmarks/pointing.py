"""How often the heat map of an object's name peaks in its box, and what deleting its hottest part does."""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from _siglip_cams import KINDS, LAYERS, Probe
from tqdm import tqdm

from polycaption.core import explain
from polycaption.core._photos import read_photo
from polycaption.core.metrics._pointing import Box, points_at

SIZES = (0.02, 0.25)  # the share of its photo that an object's box fills
CENTRE = np.outer(np.hanning(25), np.hanning(25))
BEST_CAM = ("GradCAMElementWise",), (4,)  # by --search


def labelled_boxes(instances: Path) -> dict[tuple[str, str], list[Box]]:
    """By file and category name."""
    coco = json.loads(instances.read_bytes())
    images = {image["id"]: image for image in coco["images"]}
    names = {category["id"]: category["name"] for category in coco["categories"]}
    boxes = defaultdict(list)
    for label in coco["annotations"]:
        if not label.get("iscrowd"):
            image = images[label["image_id"]]
            x, y, width, height = np.array(label["bbox"]) / ((image["width"], image["height"]) * 2)
            boxes[image["file_name"], names[label["category_id"]]].append((x, y, x + width, y + height))
    return boxes


def main(folder: Path, instances: Path, search: bool) -> None:
    torch.manual_seed(0)  # ROAD adds noise
    hits, single_hits, falls = (defaultdict[str, list[float]](list) for _ in range(3))
    for (file, name), boxes in tqdm(sorted(labelled_boxes(instances).items())):
        sized = [box for box in boxes if SIZES[0] <= (box[2] - box[0]) * (box[3] - box[1]) <= SIZES[1]]
        if not sized:
            continue
        photo = read_photo(folder / file)
        probe = Probe(photo, f"a photo of a {name}.")
        if search:
            heats = probe.cams(KINDS, LAYERS)
        else:
            heats = {"ours": explain(photo, f"a {name}", word=name), "centre": CENTRE, **probe.cams(*BEST_CAM)}
        for method, heat in heats.items():
            hits[method].append(any(points_at(heat, box) for box in sized))
            single_hits[method] += hits[method][-1:] if len(boxes) == 1 else []
            falls[method] += [] if search else [probe.deletion(heat)]
    for method in sorted(hits, key=lambda method: -sum(hits[method])):
        every, single = (f"{sum(h) / max(len(h), 1):.1%} of {len(h)}" for h in (hits[method], single_hits[method]))
        deletion = "" if search else f"; deletion {np.mean(falls[method]):.2f}"
        print(f"{method}: {every} names in a photo; {single} that are the only one of their kind{deletion}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="IMAGES")
    parser.add_argument("instances", type=Path, metavar="INSTANCES.json")
    parser.add_argument("--search", action="store_true", help="rank grad-cam's CAMs instead, on photos for tuning")
    main(**vars(parser.parse_args()))
