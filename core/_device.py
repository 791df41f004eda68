"""Where the models run, and where chance comes from."""

import os

import torch

from polycaption.core._errors import PolycaptionError, cause


def device() -> torch.device:
    """`POLYCAPTION_DEVICE` if it is set, otherwise CUDA where there is one, otherwise the CPU."""
    name = os.environ.get("POLYCAPTION_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise PolycaptionError(f"POLYCAPTION_DEVICE={name}: {cause(error)}") from error


def seeded(seed: int) -> torch.Generator:
    """A generator of its caller's own. It lives on the CPU, so a seed means the same draws on every device."""
    return torch.Generator().manual_seed(seed % 2**63)
