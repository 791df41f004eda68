"""Whether a picture has nothing in it to describe."""

import numpy as np
from numpy.polynomial.polynomial import polyvander2d
from PIL import Image

_SIDE = 64
_FAINT = 16.0  # of 255: above a blank wall's noise, and below the dimmest labelled object in the photos for tuning


def is_blank(picture: Image.Image) -> bool:
    """Nothing stands out from a smooth shading, such as a clear sky's. One spot is enough: it may be a far bird."""
    pixels = np.asarray(picture.resize((_SIDE, _SIDE), Image.Resampling.BOX), dtype=float).reshape(_SIDE**2, -1)
    across, down = np.indices((_SIDE, _SIDE)).reshape(2, -1) / _SIDE
    shadings = polyvander2d(across, down, [2, 2])
    shading = shadings @ np.linalg.lstsq(shadings, pixels, rcond=None)[0]
    return bool(np.abs(pixels - shading).max() < _FAINT)
