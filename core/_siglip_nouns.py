"""SigLIP's embedding of "a photo of a NOUN", for a fifth of the work.

The text tower must be given all 64 positions. But between two such texts most of them hardly change, so their keys and
values are those of a few probes, and only the rest are computed. That fails for sentences, which differ everywhere.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch.nn.functional import normalize

from polycaption.core._siglip_layer import Heads, heads_for, output

_PROBES = ("thing", "place", "animal", "tool")
_SLOTS = 2  # tokens; a longer noun shifts too much of the padding
_LIVE = 10  # positions besides the noun's and the last: the cosine with the exact embedding is then about 0.99


def prompt(noun: str) -> str:
    return f"a photo of a {noun}"


class NounTower:
    @torch.no_grad()
    def __init__(self, tower: Any, token_ids: Callable[[list[str]], torch.Tensor]) -> None:
        self._tower, self._token_ids = tower, token_ids
        ids = self._ids(_PROBES)
        self._probe, start = ids[0], int((ids != ids[0]).any(0).int().argmax())
        self._in_slots = torch.zeros_like(self._probe, dtype=torch.bool)
        self._in_slots[start : start + _SLOTS] = True
        layers = list(self._exact_layers(ids))
        self._usual = [(k.mean(0), v.mean(0)) for _, k, v in layers]
        sway = torch.stack([_sway(*heads) for heads in layers]).sum(0).masked_fill(self._in_slots, torch.inf)
        sway[-1] = torch.inf
        self._live = sway.argsort(descending=True)[: _SLOTS + 1 + _LIVE].sort().values

    def takes(self, noun: str) -> bool:
        return bool(((self._ids([noun])[0] == self._probe) | self._in_slots).all())

    @torch.no_grad()
    def encode(self, nouns: Sequence[str]) -> torch.Tensor:
        """Of unit length, for `nouns` that it `takes`."""
        tower, live = self._tower, self._live
        x = tower.embeddings(input_ids=self._ids(nouns))[:, live]
        for layer, usual in zip(tower.encoder.layers, self._usual, strict=True):
            q, *own = heads_for(layer, x)
            k, v = (u.expand(len(x), -1, -1, -1).index_copy(2, live, o) for u, o in zip(usual, own, strict=True))
            x = output(layer, x, (q, k, v))
        return normalize(tower.head(tower.final_layer_norm(x[:, -1]))).cpu()

    def _ids(self, nouns: Sequence[str]) -> torch.Tensor:
        return self._token_ids(list(map(prompt, nouns)))

    def _exact_layers(self, ids: torch.Tensor) -> Iterator[Heads]:
        x = self._tower.embeddings(input_ids=ids)
        for layer in self._tower.encoder.layers:
            yield (heads := heads_for(layer, x))
            x = output(layer, x, heads)


def _sway(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    """(positions,): how far each one's values differ between the texts, times the attention of all and of the last."""
    attention = (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1)
    return ((attention.mean(2) + attention[:, :, -1]) * (v - v.mean(0)).norm(dim=3)).mean((0, 1))
