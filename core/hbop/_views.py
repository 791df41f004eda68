"""Ways to show BLIP a part of a photo. `Encoded.memory` says what a view is."""

import torch
from torch.nn.functional import pad


def everything(grid: int) -> torch.Tensor:
    return pad(torch.zeros(1 + grid * grid), (0, 1), value=-torch.inf)


def zero_padded(patches: torch.Tensor, length: int) -> torch.Tensor:
    """Section 3.3: the chosen `patches` (grid * grid,) alone, with zero vectors up to `length` embeddings."""
    padding = (length - patches.sum()).clamp(min=0)
    return torch.cat([torch.zeros(1), patches.float(), padding[None]]).log()
