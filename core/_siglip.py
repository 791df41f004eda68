"""SigLIP: the default backbone of agents, and the checker of region captions."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import normalize
from transformers import SiglipModel

from polycaption.core._backbone import Backbone
from polycaption.core._hub import pretrained, shared, tokenizer_of
from polycaption.core._siglip_layer import heads_for, output
from polycaption.core._siglip_nouns import NounTower, prompt

_GLIMPSES = 7  # along each side


class Siglip(Backbone):
    def __init__(self, folder: Path) -> None:
        self._model = pretrained(SiglipModel, folder)
        self._tokenizer = tokenizer_of(folder)
        self._nouns: dict[str, torch.Tensor] = {}
        super().__init__(folder / "model.safetensors")

    @torch.no_grad()
    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        tower = self._model.text_model
        x = tower.embeddings(input_ids=self._token_ids(texts))
        *layers, last = tower.encoder.layers
        for layer in layers:
            x = layer(x, None)
        x = output(last, x[:, -1:], heads_for(last, x, first=-1))[:, 0]  # only that position is read
        return normalize(tower.head(tower.final_layer_norm(x))).cpu()

    def encode_nouns(self, nouns: Sequence[str]) -> torch.Tensor:
        """The embedding of "a photo of a NOUN" for each, far sooner for those that it `approximates`."""
        known = self._nouns
        if short := [noun for noun in dict.fromkeys(nouns) if noun not in known and self.approximates(noun)]:
            known.update(zip(short, self._noun_tower.encode(short), strict=True))
        if long := [noun for noun in nouns if noun not in known]:
            known.update(zip(long, self.embed_texts(list(map(prompt, long))), strict=True))
        return torch.stack([known[noun] for noun in nouns])

    def approximates(self, noun: str) -> bool:
        return self._noun_tower.takes(noun)

    @cached_property
    def _noun_tower(self) -> NounTower:
        return NounTower(self._model.text_model, self._token_ids)

    def _token_ids(self, texts: list[str]) -> torch.Tensor:
        """SigLIP reads its last position and was trained on full padding: a shorter one gives another embedding."""
        length = self._model.config.text_config.max_position_embeddings
        ids = self._tokenizer(texts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
        return ids.input_ids.to(self._model.device)

    def reduced(self, photo: Image.Image) -> Image.Image:
        return photo.resize((self._model.config.vision_config.image_size,) * 2, Image.Resampling.BICUBIC)

    def encode_photo(self, reduced: Image.Image) -> torch.Tensor:
        return self.pool(self.patches(reduced))

    def encode_closely(self, reduced: Image.Image) -> tuple[torch.Tensor, torch.Tensor]:
        """As in HBoP, a part is seen through its patches of the whole photo, so the tower runs once."""
        patches = self.patches(reduced)
        return self.pool(patches), self._pooled(windows(patches))

    def pixels(self, photo: Image.Image) -> torch.Tensor:
        """The photo tower's input, (1, 3, side, side)."""
        values = torch.from_numpy(np.array(self.reduced(photo)))
        return values.permute(2, 0, 1)[None].to(self._model.device) / 127.5 - 1

    @torch.no_grad()
    def patches(self, photo: Image.Image) -> torch.Tensor:
        """The photo tower's output before pooling, (grid * grid, dim), row by row."""
        tower = self._model.vision_model
        return tower.post_layernorm(tower.encoder(tower.embeddings(self.pixels(photo))).last_hidden_state)[0]

    def pool(self, patches: torch.Tensor) -> torch.Tensor:
        """The embedding of all of a photo's `patches`, or of some."""
        return self._pooled(patches[None])[0]

    def pool_each(self, patches: torch.Tensor) -> torch.Tensor:
        """An embedding for each of the `patches` alone."""
        return self._pooled(patches[:, None])

    @torch.no_grad()
    def _pooled(self, groups: torch.Tensor) -> torch.Tensor:
        """An embedding for each of the `groups` (groups, patches in each, dim)."""
        return normalize(self._model.vision_model.head(groups)).cpu()


def windows(patches: torch.Tensor) -> torch.Tensor:
    """(windows, patches in each, dim): equal squares that cover the grid, and overlap where they do not divide it."""
    side = math.isqrt(len(patches))
    count = min(_GLIMPSES, side)
    step = side // count
    size = side - (count - 1) * step
    return patches.view(side, side, -1).unfold(0, size, step).unfold(1, size, step).flatten(0, 1).flatten(2).mT


def siglip(name: str) -> Siglip:
    return shared(Siglip, name)
