"""The frozen image-text models whose embeddings agents and scores see photos and captions through."""

import contextlib
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from polycaption.core import _cluster, _processes
from polycaption.core._files import cache_folder, staged
from polycaption.core._photos import Photo, read_small
from polycaption.core._progress import track

OPEN_CLIP = "open_clip:"


class Backbone(ABC):
    """Unit-length embeddings, (count, dim) on the CPU. Each is computed once and kept on disk by content and model."""

    def __init__(self, weights: Path, *variant: str) -> None:
        weights = weights.resolve()
        self._identity = _digest(json.dumps([str(weights), weights.stat().st_mtime_ns, *variant]).encode())[:16]

    @abstractmethod
    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        """Past the cache, for texts that will not come again."""

    @abstractmethod
    def reduced(self, photo: Image.Image) -> Image.Image:
        """All of the photo that the model sees."""

    @abstractmethod
    def encode_photo(self, reduced: Image.Image) -> torch.Tensor:
        """Past the cache, (dim,)."""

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

    def encode_on_cluster(self, name: str, photos: Sequence[Path]) -> None:
        """Fill the cache with what it lacks of `photos`. The workers know this model by `name`."""
        keys = {photo: self._seen(photo)[1] for photo in track("Looking photos up", photos)}
        new = [photo for photo, key in keys.items() if not self._entry(key).exists()]
        rows = _cluster.mapped(partial(_photo_encoder, name), [str(photo.resolve()) for photo in new], block=64)
        for photo, row in zip(track("Encoding photos on the cluster", new), rows, strict=True):
            self._keep(keys[photo], torch.tensor(row))

    def _seen(self, photo: Photo) -> tuple[Image.Image, str]:
        small = self.reduced(read_small(photo)[0])
        return small, _digest(small.tobytes())

    def _embed_photo(self, photo: Photo) -> torch.Tensor:
        small, key = self._seen(photo)
        known = self._recall(key)
        return self._keep(key, self.encode_photo(small)) if known is None else known

    def _entry(self, key: str) -> Path:
        return cache_folder() / "embeddings" / self._identity / f"{key}.npy"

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


def embed_photos(name: str, photos: Sequence[Photo]) -> torch.Tensor:
    """By the backbone `name`, with the help of a cluster or of other training processes where there are any."""
    if _cluster.is_joined():
        backbone(name).encode_on_cluster(name, [Path(photo) for photo in photos if not isinstance(photo, Image.Image)])
    return _processes.shared_out(backbone(name).embed_photos, photos)


def _photo_encoder(name: str) -> Callable[[str], list[float]]:
    model = backbone(name)
    return lambda photo: model.encode_photo(model.reduced(read_small(photo)[0])).tolist()


def backbone(name: str) -> Backbone:
    """A SigLIP model by its name on the hub, or "open_clip:ARCHITECTURE:WEIGHTS"."""
    if name.startswith(OPEN_CLIP):
        from polycaption.core._open_clip import open_clip_model

        return open_clip_model(name.removeprefix(OPEN_CLIP))
    from polycaption.core._siglip import siglip

    return siglip(name)
