"""Ways to show BLIP a part of a photo. `Encoded.memory` says what a view is."""

import torch
from torch.nn.functional import pad


def everything(grid: int) -> torch.Tensor:
    return pad(torch.zeros(1 + grid * grid), (0, 1), value=-torch.inf)


def zero_padded(patches: torch.Tensor, length: int) -> torch.Tensor:
    """Section 3.3: the chosen `patches` (grid * grid,) alone, with zero vectors up to `length` embeddings."""
    padding = (length - patches.sum()).clamp(min=0)
    return torch.cat([torch.zeros(1), patches.float(), padding[None]]).log()


def dimmed(patches: torch.Tensor, by: float) -> torch.Tensor:
    """The whole photo, with the attention logits of all but the chosen `patches` lowered `by` so much."""
    return torch.cat([torch.zeros(1), (patches.float() - 1) * by, torch.tensor([-torch.inf])])


def either(view: torch.Tensor, *, before: int = 0, after: int = 0) -> torch.Tensor:
    """A view of one of the encodings that stand beside each other, with so many keys of the others hidden."""
    return pad(view, (before, after), value=-torch.inf)
