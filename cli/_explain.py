"""polycaption explain"""

from argparse import Namespace

import numpy as np

from polycaption.core._errors import PolycaptionError
from polycaption.core._files import require_file_free, staged
from polycaption.core._photos import read_photo


def run(arguments: Namespace) -> int:
    kind = arguments.out.suffix.lower()
    if kind not in (".png", ".npy"):
        raise PolycaptionError(f"{arguments.out}: the name must end in .png or .npy")
    require_file_free(arguments.out, overwrite=arguments.overwrite)
    photo = read_photo(arguments.image)

    from polycaption.core import explain
    from polycaption.viz._overlays import heat_overlay

    heat = explain(photo, arguments.text, word=arguments.word)
    with staged(arguments.out) as scratch, scratch.open("wb") as file:
        if kind == ".npy":
            np.save(file, heat)
        else:
            heat_overlay(photo, heat).save(file, "PNG")
    return 0
