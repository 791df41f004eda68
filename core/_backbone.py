"""The frozen image-text model whose embeddings agents see photos and captions through."""

import contextlib
import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import platformdirs
import torch
from PIL import Image
from torch.nn.functional import normalize
from transformers import AutoTokenizer, SiglipModel

from polycaption.core._files import staged
from polycaption.core._hub import pretrained, shared
from polycaption.core._photos import Photo, read_photo
from polycaption.core._progress import track


class Siglip:
    """Unit-length embeddings, (count, dim) on the CPU. Each is computed once and kept on disk by content and model."""

    def __init__(self, folder: Path) -> None:
        self._model = pretrained(SiglipModel, folder)
        self._tokenizer = AutoTokenizer.from_pretrained(folder)
        weights = (folder / "model.safetensors").resolve()
        self._identity = _digest(json.dumps([str(weights), weights.stat().st_mtime_ns]).encode())[:16]
        self.dim: int = self._model.config.vision_config.hidden_size

    def embed_photos(self, photos: Sequence[Photo]) -> torch.Tensor:
        return torch.stack([self._embed_photo(photo) for photo in track("Encoding photos", photos)])

    def embed_texts(self, texts: Sequence[str]) -> torch.Tensor:
        keys = {text: _digest(b"text " + text.encode()) for text in texts}
        known = {text: found for text, key in keys.items() if (found := self._recall(key)) is not None}
        new = [text for text in keys if text not in known]
        for batch in track("Encoding captions", [new[i : i + 16] for i in range(0, len(new), 16)]):
            for text, embedding in zip(batch, self.encode_texts(batch), strict=True):
                known[text] = self._keep(keys[text], embedding)
        return torch.stack([known[text] for text in texts])

    @torch.no_grad()
    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        """Past the cache, for texts that will not come again."""
        # SigLIP reads its last position and was trained on full padding: a shorter one gives another embedding.
        length = self._model.config.text_config.max_position_embeddings
        ids = self._tokenizer(texts, padding="max_length", max_length=length, truncation=True, return_tensors="pt")
        return normalize(self._model.text_model(input_ids=ids.input_ids.to(self._model.device)).pooler_output).cpu()

    @torch.no_grad()
    def _embed_photo(self, photo: Photo) -> torch.Tensor:
        small = self._resized(read_photo(photo))
        key = _digest(small.tobytes())
        if (known := self._recall(key)) is not None:
            return known
        pooled = self._model.vision_model(pixel_values=self.pixels(small)).pooler_output
        return self._keep(key, normalize(pooled)[0].cpu())

    def _resized(self, photo: Image.Image) -> Image.Image:
        return photo.resize((self._model.config.vision_config.image_size,) * 2, Image.Resampling.BICUBIC)

    def pixels(self, photo: Image.Image) -> torch.Tensor:
        """The photo tower's input, (1, 3, side, side)."""
        values = torch.from_numpy(np.array(self._resized(photo)))
        return values.permute(2, 0, 1)[None].to(self._model.device) / 127.5 - 1

    @torch.no_grad()
    def patches(self, photo: Image.Image) -> torch.Tensor:
        """The photo tower's output before pooling, (grid * grid, dim), row by row."""
        return self._model.vision_model(pixel_values=self.pixels(photo)).last_hidden_state[0]

    @torch.no_grad()
    def pool(self, patches: torch.Tensor) -> torch.Tensor:
        """The embedding of all of a photo's `patches`, or of some."""
        return normalize(self._model.vision_model.head(patches[None]))[0].cpu()

    def _entry(self, key: str) -> Path:
        root = os.environ.get("POLYCAPTION_CACHE") or platformdirs.user_cache_dir("polycaption")
        return Path(root) / "embeddings" / self._identity / f"{key}.npy"

    def _recall(self, key: str) -> torch.Tensor | None:
        try:
            return torch.from_numpy(np.load(self._entry(key)))
        except (OSError, ValueError, EOFError):
            return None

    def _keep(self, key: str, embedding: torch.Tensor) -> torch.Tensor:
        with contextlib.suppress(OSError), staged(self._entry(key)) as scratch:  # without a cache it is only slower
            np.save(scratch, embedding.numpy())
        return embedding


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def siglip(name: str) -> Siglip:
    return shared(Siglip, name)
