"""SigLIP: the default backbone of agents, and the checker of region captions."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.nn.functional import normalize, scaled_dot_product_attention
from transformers import SiglipModel

from polycaption.core._backbone import Backbone
from polycaption.core._hub import pretrained, shared, tokenizer_of


class Siglip(Backbone):
    def __init__(self, folder: Path) -> None:
        self._model = pretrained(SiglipModel, folder)
        self._tokenizer = tokenizer_of(folder)
        super().__init__(folder / "model.safetensors")

    @torch.no_grad()
    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        # SigLIP reads its last position and was trained on full padding: a shorter one gives another embedding.
        tower, length = self._model.text_model, self._model.config.text_config.max_position_embeddings
        ids = self._tokenizer(texts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
        x = tower.embeddings(input_ids=ids.input_ids.to(self._model.device))
        *layers, last = tower.encoder.layers
        for layer in layers:
            x = layer(x, None)
        # Of the last layer, only that position is needed.
        attention, normed = last.self_attn, last.layer_norm1(x)
        q, k, v = (
            part.unflatten(2, (attention.num_heads, -1)).transpose(1, 2)
            for part in (attention.q_proj(normed[:, -1:]), attention.k_proj(normed), attention.v_proj(normed))
        )
        x = x[:, -1] + attention.out_proj(scaled_dot_product_attention(q, k, v).flatten(1))
        x = x + last.mlp(last.layer_norm2(x))
        return normalize(tower.head(tower.final_layer_norm(x))).cpu()

    def reduced(self, photo: Image.Image) -> Image.Image:
        return photo.resize((self._model.config.vision_config.image_size,) * 2, Image.Resampling.BICUBIC)

    def encode_photo(self, reduced: Image.Image) -> torch.Tensor:
        return self.pool(self.patches(reduced))

    def pixels(self, photo: Image.Image) -> torch.Tensor:
        """The photo tower's input, (1, 3, side, side)."""
        values = torch.from_numpy(np.array(self.reduced(photo)))
        return values.permute(2, 0, 1)[None].to(self._model.device) / 127.5 - 1

    @torch.no_grad()
    def patches(self, photo: Image.Image) -> torch.Tensor:
        """The photo tower's output before pooling, (grid * grid, dim), row by row."""
        tower = self._model.vision_model
        return tower.post_layernorm(tower.encoder(tower.embeddings(self.pixels(photo))).last_hidden_state)[0]

    @torch.no_grad()
    def pool(self, patches: torch.Tensor) -> torch.Tensor:
        """The embedding of all of a photo's `patches`, or of some."""
        return normalize(self._model.vision_model.head(patches[None]))[0].cpu()

    @torch.no_grad()
    def pool_each(self, patches: torch.Tensor) -> torch.Tensor:
        """An embedding for each of the `patches` alone."""
        return normalize(self._model.vision_model.head(patches[:, None])).cpu()


def siglip(name: str) -> Siglip:
    return shared(Siglip, name)
