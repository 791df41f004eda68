"""The pointing game: does a heat map's peak fall on the thing that it is for?"""

import numpy as np

Box = tuple[float, float, float, float]


def points_at(heat: np.ndarray, box: Box) -> bool:
    """Whether the middle of the hottest cell is in `box`: x0, y0, x1, y1 as shares of the photo that `heat` spans."""
    y, x = (np.array(np.unravel_index(heat.argmax(), heat.shape)) + 0.5) / heat.shape
    return bool(box[0] <= x <= box[2] and box[1] <= y <= box[3])
