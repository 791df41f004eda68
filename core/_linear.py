"""Frozen linear layers that give the same float32 products sooner on a CPU."""

from functools import cached_property

import torch
from torch import nn
from torch.nn.functional import pad

_FEWEST_ROWS = 3  # up to so many, BLAS reads the weights as they lie
_USUAL_ROWS = 16
_MANY_ROWS, _ROUND = 256, 8
_LEAST_WEIGHTS = 2**15  # below this, calling oneDNN costs what it saves
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
# torch's BLAS is Intel's, and slow for a few rows on AMD's CPUs. Only they have SSE4a.
_SLOW_BLAS = _HAS_ONEDNN and torch.cpu.get_capabilities().get("sse4a", False)
# For many rows, oneDNN is twice as fast there with AVX-512, and slower without.
_HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


class OneDnn(nn.Linear):
    """oneDNN's product has no gradient, so whatever needs one takes the usual way."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self._times(x, self.weight) if self._takes(x) else super().forward(x)

    def _takes(self, x: torch.Tensor) -> bool:
        learns = torch.is_grad_enabled() and (x.requires_grad or self.weight.requires_grad)
        return _HAS_ONEDNN and x.is_cpu and x.numel() > 0 and not learns

    def _times(self, x: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
        """oneDNN is slow for many rows unless their number is round: 577 take up to twice as long as 584."""
        count = x.shape[:-1].numel()
        if count > _MANY_ROWS and count % _ROUND:
            rows = pad(x.reshape(count, -1), (0, 0, 0, -count % _ROUND))
            return self._times(rows, weight)[:count].view(*x.shape[:-1], -1)
        return torch.ops.mkldnn._linear_pointwise(x, weight, self.bias, "none", [], "")


class FewRows(OneDnn):
    """A decoding step spends its time on rearranging the weights. This keeps a copy of them in oneDNN's order, or
    else multiplies transposed."""

    @cached_property
    def _packed(self) -> torch.Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight, _USUAL_ROWS)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows = x.reshape(-1, self.in_features)
        if len(rows) <= _FEWEST_ROWS and not _SLOW_BLAS:
            return nn.Linear.forward(self, x)
        if self._takes(x):
            return self._times(x, self._packed)
        product = torch.addmm(self.bias[:, None], self.weight, rows.T)
        return product.T.contiguous().view(*x.shape[:-1], -1)


def avoid_slow_blas(frozen: nn.Module) -> None:
    if not (_SLOW_BLAS and _HAS_AVX512):
        return
    for layer in frozen.modules():
        if type(layer) is nn.Linear and layer.weight.numel() >= _LEAST_WEIGHTS:
            layer.__class__ = OneDnn


def retype_linear(frozen: nn.Module, kind: type[nn.Linear]) -> None:
    for layer in frozen.modules():
        if isinstance(layer, nn.Linear):
            layer.__class__ = kind
