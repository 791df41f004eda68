"""BLIP, with a decoder that shows each row of a batch its own part of one encoded photo.

transformers' decoder ignores a mask over the patches, and projects them again for every row. Here the keys and
values are made once a photo, and a row's view is a bias on its cross-attention logits.
"""

import math
import re
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from tokenizers import Tokenizer
from torch.nn.functional import scaled_dot_product_attention
from transformers import BlipForConditionalGeneration

from polycaption.core._hub import BLIP, copy_sharing_frozen, pretrained, shared
from polycaption.core._linear import FewRows, retype_linear

_MEAN, _STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
_GLANCE = 224

Past = list[tuple[torch.Tensor, torch.Tensor]]
"""Keys and values, a pair a layer, each (rows, heads, length, size)."""


@dataclass(frozen=True)
class Encoded:
    embeddings: torch.Tensor
    """E_X, (1 + grid * grid, width): the class token, then the patches row by row."""
    memory: tuple[Past, ...]
    """For each picture, cross-attention keys and values of its embeddings and, last, of one zero vector.

    They have no rows, and the keys lie as (heads, size, length), in which order they multiply sooner.

    A *view* is a bias on their logits, (1 + grid * grid + 1,). Minus infinity hides an embedding, and log(n) on
    the last entry is exactly n vectors of zero padding.
    """

    @property
    def grid(self) -> int:
        return math.isqrt(len(self.embeddings) - 1)

    def beside(self, other: "Encoded") -> "Encoded":
        """With the keys of `other` after its own, so that one batch can look at both. `_views.either` makes views."""
        return Encoded(self.embeddings, self.memory + other.memory)


def clip_pixels(photo: Image.Image, side: int) -> torch.Tensor:
    """Squashed to a square and scaled by CLIP's statistics, as BLIP and OWL-ViT take it."""
    values = torch.from_numpy(np.array(photo.resize((side, side), Image.Resampling.BICUBIC))) / 255
    return ((values - torch.tensor(_MEAN)) / torch.tensor(_STD)).permute(2, 0, 1)[None]


class Blip:
    def __init__(self, folder: Path) -> None:
        self.model = pretrained(BlipForConditionalGeneration, folder)
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.tokenizer.no_padding()
        vision, text = self.model.config.vision_config, self.model.config.text_config
        self.side: int = vision.image_size
        self.grid: int = vision.image_size // vision.patch_size
        self.end: int = text.sep_token_id
        self._begin: int = text.bos_token_id
        self._heads: int = text.num_attention_heads
        self._text = copy_sharing_frozen(self.model.text_decoder)
        retype_linear(self._text, FewRows)

    def pixels(self, photo: Image.Image, side: int | None = None) -> torch.Tensor:
        """The encoder's input, (1, 3, side, side)."""
        return clip_pixels(photo, side or self.side).to(self.model.device)

    @torch.no_grad()
    def embed(self, photo: Image.Image, side: int | None = None) -> torch.Tensor:
        """E_X. A `side` below the model's own costs less, and suits a small crop."""
        tower = self.model.vision_model
        x = tower.embeddings(self.pixels(photo, side), interpolate_pos_encoding=bool(side))
        for layer in tower.encoder.layers:  # with fused attention, where transformers writes out every map
            attention = layer.self_attn
            qkv = attention.qkv(layer.layer_norm1(x)).unflatten(2, (3, attention.num_heads, -1)).permute(2, 0, 3, 1, 4)
            x = x + attention.projection(scaled_dot_product_attention(*qkv).transpose(1, 2).flatten(2))
            x = x + layer.mlp(layer.layer_norm2(x))
        return tower.post_layernorm(x)[0]

    @torch.no_grad()
    def remember(self, embeddings: torch.Tensor) -> Encoded:
        padded = torch.cat([embeddings, torch.zeros_like(embeddings[:1])])[None]
        attentions = [layer.crossattention.self for layer in self._text.bert.encoder.layer]
        memory = [
            (self._split(a.key(padded))[0].mT.contiguous(), self._split(a.value(padded))[0].contiguous())
            for a in attentions
        ]
        return Encoded(embeddings, (memory,))

    def glance(self, photo: Image.Image) -> Encoded:
        """At 224 px, which takes a third of the time."""
        return self.remember(self.embed(photo, _GLANCE))

    def token_ids(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def prompt_ids(self, prompt: str) -> list[int]:
        return [self._begin, *self.token_ids(prompt)]

    def pieces(self, ids: list[int]) -> list[str]:
        """Each token's word, or its part of one: "##s"."""
        return [self.tokenizer.id_to_token(token) or "[UNK]" for token in ids]

    def text_of(self, ids: list[int]) -> str:
        """The tokenizer cuts "t-shirt" and "man's" apart; this joins them again."""
        text = re.sub(r" ?([-/]) ?", r"\1", self.tokenizer.decode(ids))
        text = re.sub(r" ?' ?(s|t|re|ve|ll|d|m|clock)\b", r"'\1", text)
        return re.sub(r"(?<=\d)([.:,]) (?=\d)", r"\1", re.sub(r" ([.,:;!?'])", r"\1", text)).strip(" .")

    def decode(
        self,
        ids: torch.Tensor,
        encoded: Encoded,
        views: torch.Tensor,
        past: Past | None = None,
        attentions: list[torch.Tensor] | None = None,
    ) -> tuple[torch.Tensor, Past]:
        """Hidden states for `ids` (rows, length) under `views` (rows, keys). After a `past`, the length is 1.

        Each layer's cross-attention (heads, rows * length, keys) is appended to `attentions`, with a gradient.
        """
        bert, (rows, length) = self._text.bert, ids.shape
        start = past[0][0].shape[2] if past else 0
        x = bert.embeddings(ids, position_ids=torch.arange(start, start + length, device=ids.device)[None])
        bias = views.to(x).repeat_interleave(length, 0)
        present = []
        for depth, layer in enumerate(bert.encoder.layer):
            own = layer.attention.self
            q, k, v = (self._split(project(x)) for project in (own.query, own.key, own.value))
            if past:
                k, v = torch.cat([past[depth][0], k], 2), torch.cat([past[depth][1], v], 2)
            present.append((k, v))
            seen = scaled_dot_product_attention(q, k, v, is_causal=not past)
            x = layer.attention.output(seen.transpose(1, 2).flatten(2), x)

            # All rows look at the same keys, so they go through as one long row of queries.
            q = self._split(layer.crossattention.self.query(x).reshape(1, rows * length, -1))[0]
            seen = _attend(q, [picture[depth] for picture in encoded.memory], bias, attentions)
            x = layer.crossattention.output(seen.transpose(0, 1).reshape(rows, length, -1), x)
            x = layer.output(layer.intermediate(x), x)
        return x, present

    def logits(self, hidden: torch.Tensor) -> torch.Tensor:
        return self._text.cls(hidden)

    def _split(self, x: torch.Tensor) -> torch.Tensor:
        return x.unflatten(2, (self._heads, -1)).transpose(1, 2)


def _attend(
    q: torch.Tensor,
    pictures: list[tuple[torch.Tensor, torch.Tensor]],
    bias: torch.Tensor,
    attentions: list[torch.Tensor] | None,
) -> torch.Tensor:
    """Over the keys and values of all `pictures`. Joining those would take as long as a step of decoding."""
    logits = torch.cat([q @ keys for keys, _ in pictures], -1)
    weights = torch.add(bias, logits, alpha=q.shape[-1] ** -0.5).softmax(-1)
    if attentions is not None:
        attentions.append(weights.requires_grad_())
    shares = weights.split([values.shape[1] for _, values in pictures], -1)
    return reduce(torch.add, (share @ values for share, (_, values) in zip(shares, pictures, strict=True)))


def blip() -> Blip:
    return shared(Blip, BLIP)
