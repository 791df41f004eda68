"""Bootstrap intervals over photos."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_RESAMPLES = 1000


class Estimate(NamedTuple):
    """A value with its 95 % percentile interval."""

    value: float
    low: float
    high: float


def estimate(by_photo: np.ndarray, seed: int, statistic: Callable[[np.ndarray], float] = np.mean) -> Estimate:
    """`statistic` of `by_photo`, whose first axis is the photos. One seed draws the same photos for every method."""
    resamples = np.random.default_rng(seed % 2**63).integers(len(by_photo), size=(_RESAMPLES, len(by_photo)))
    low, high = np.percentile([statistic(by_photo[drawn]) for drawn in resamples], [2.5, 97.5])
    return Estimate(float(statistic(by_photo)), float(low), float(high))
