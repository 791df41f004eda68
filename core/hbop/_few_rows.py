"""A linear layer for the few rows of a decoding step, where a CPU spends its time on rearranging the weights."""

from functools import cached_property

import torch
from torch import nn

_FEWEST_ROWS = 3  # up to so many, BLAS reads the weights as they lie
_USUAL_ROWS = 16
_CAN_PACK = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


class FewRows(nn.Linear):
    """The same product, from a copy of the frozen weights in oneDNN's order, or else transposed."""

    @cached_property
    def _packed(self) -> torch.Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight, _USUAL_ROWS)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows = x.reshape(-1, self.in_features)
        if len(rows) <= _FEWEST_ROWS:
            return super().forward(x)
        if _CAN_PACK and x.is_cpu and not x.requires_grad:
            return torch.ops.mkldnn._linear_pointwise(x, self._packed, self.bias, "none", [], "")
        product = torch.addmm(self.bias[:, None], self.weight, rows.T)
        return product.T.contiguous().view(*x.shape[:-1], -1)
