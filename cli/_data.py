"""polycaption data get"""

from argparse import Namespace

from polycaption.core._coco_download import fetch_coco


def run(arguments: Namespace) -> int:
    images = fetch_coco(arguments.out, split=arguments.split, sample=arguments.sample, skip=arguments.skip)
    print(f"{arguments.out}: {sum(1 for _ in images.iterdir())} photos in images/, captions.json and instances.json")
    return 0
