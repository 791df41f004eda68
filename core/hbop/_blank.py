"""Whether a picture has nothing in it to describe."""

import numpy as np
import torch
from numpy.polynomial.polynomial import polyvander2d
from PIL import Image

_SIDE = 64
_FAINT = 16.0  # of 255: above a blank wall's noise, and below the dimmest labelled object in the photos for tuning


def is_blank(picture: Image.Image) -> bool:
    """Nothing stands out from a smooth shading, such as a clear sky's. One spot is enough: it may be a far bird."""
    small = np.array(picture.resize((_SIDE, _SIDE), Image.Resampling.BOX), dtype=float)
    across, down = np.indices((_SIDE, _SIDE)).reshape(2, -1) / _SIDE
    # In torch: after a product, NumPy's threads spin for a tenth of a second on the cores that the next model needs.
    pixels, shadings = torch.from_numpy(small).view(_SIDE**2, -1), torch.from_numpy(polyvander2d(across, down, [2, 2]))
    shading = shadings @ torch.linalg.lstsq(shadings, pixels, driver="gels").solution
    return bool((pixels - shading).abs().max() < _FAINT)
