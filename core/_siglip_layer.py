"""A layer of SigLIP's text tower in two halves, so that a caller can skip positions or swap keys and values."""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

Heads = tuple[torch.Tensor, torch.Tensor, torch.Tensor]
"""A layer's queries, keys and values, each (texts, heads, positions, size)."""


def heads_for(layer: Any, x: torch.Tensor, first: int = 0) -> Heads:
    """For the input `x` (texts, positions, dim), with queries only from position `first` on."""
    attention, normed = layer.self_attn, layer.layer_norm1(x)
    q, k, v = (
        part.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
        for part in (attention.q_proj(normed[:, first:]), attention.k_proj(normed), attention.v_proj(normed))
    )
    return q, k, v


def output(layer: Any, x: torch.Tensor, heads: Heads) -> torch.Tensor:
    """`x` is the input at the positions that have queries."""
    x = x + layer.self_attn.out_proj(scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2))
    return x + layer.mlp(layer.layer_norm2(x))
