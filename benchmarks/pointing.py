"""How often the heat map of an object's name peaks in its box: python benchmarks/pointing.py IMAGES INSTANCES.json"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from tqdm import tqdm

from polycaption.core import explain
from polycaption.core.metrics._pointing import Box, points_at

SIZES = (0.02, 0.25)  # the share of its photo that an object's box fills
CENTRE = np.ones((1, 1))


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


def main(folder: Path, instances: Path) -> None:
    hits = defaultdict(list)
    for (file, name), boxes in tqdm(sorted(labelled_boxes(instances).items())):
        sized = [box for box in boxes if SIZES[0] <= (box[2] - box[0]) * (box[3] - box[1]) <= SIZES[1]]
        if not sized:
            continue
        for method, heat in {"ours": explain(folder / file, f"a {name}", word=name), "centre": CENTRE}.items():
            hit = any(points_at(heat, box) for box in sized)
            hits["every name in a photo", method].append(hit)
            if len(boxes) == 1:
                hits["the only one of its kind", method].append(hit)
    for (objects, method), results in sorted(hits.items()):
        print(f"{objects} ({len(results)}), {method}: {np.mean(results):.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
