"""The language model's large products in bfloat16, on a CPU that has it."""

import os

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D

from polycaption.core._linear import OneDnn

_LEAST_WEIGHTS = 2**18  # below this, converting costs what it saves


class _Linear(nn.Linear):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        product = nn.functional.linear(x.to(self.weight.dtype), self.weight).float()
        return product if self.bias is None else product + self.bias


class _Conv1D(Conv1D):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.to(self.weight.dtype) @ self.weight + self.bias


def has_bfloat16(device: torch.device) -> bool:
    """Without these instructions it is slower than float32."""
    allowed = device.type == "cpu" and not os.environ.get("POLYCAPTION_FLOAT32")
    return allowed and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


def quicken(frozen: nn.Module) -> None:
    """Inputs, outputs, and everything that learns stay in float32."""
    for layer in frozen.modules():
        if quick := {nn.Linear: _Linear, OneDnn: _Linear, Conv1D: _Conv1D}.get(type(layer)):
            weight = layer.get_parameter("weight")
            if weight.numel() >= _LEAST_WEIGHTS and has_bfloat16(weight.device):
                layer.__class__, weight.data = quick, weight.bfloat16()
