"""Where the models run, and where chance comes from."""

import os
from functools import cache

import joblib
import torch

from polycaption.core._errors import PolycaptionError, cause


def device() -> torch.device:
    """`POLYCAPTION_DEVICE` if it is set; otherwise CUDA, Apple's MPS or the CPU, whichever there is first."""
    _keep_to_quota()
    best = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    name = os.environ.get("POLYCAPTION_DEVICE") or best
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise PolycaptionError(f"the device '{name}' cannot be used: {cause(error)[:200]}") from error


@cache
def _keep_to_quota() -> None:
    """In a container torch counts the host's cores, and its threads wait for each other. joblib reads the quota."""
    if "OMP_NUM_THREADS" not in os.environ and (allowed := joblib.cpu_count()) < torch.get_num_threads():
        torch.set_num_threads(allowed)


def seeded(seed: int) -> torch.Generator:
    """A generator of its caller's own. It lives on the CPU, so a seed means the same draws on every device."""
    return torch.Generator().manual_seed(seed % 2**63)
