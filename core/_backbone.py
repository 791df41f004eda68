"""The frozen image-text models whose embeddings agents and scores see photos and captions through."""

import contextlib
import hashlib
import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from polycaption.core import _cluster, _processes
from polycaption.core._files import cache_folder, staged
from polycaption.core._photos import Photo, read_small
from polycaption.core._progress import track

OPEN_CLIP = "open_clip:"
_GLIMPSES = "-glimpses"  # after a photo's key in the cache
_CHUNK = 64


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

    def encode_closely(self, reduced: Image.Image) -> tuple[torch.Tensor, torch.Tensor]:
        """The photo's embedding, and its glimpses (count, dim): those of its parts, where the model has any."""
        whole = self.encode_photo(reduced)
        return whole, whole[None]

    def embed_photos(self, photos: Sequence[Photo]) -> torch.Tensor:
        return torch.stack([self._embed_photo(photo) for photo in track("Encoding photos", photos)])

    def embed_closely(self, photo: Photo) -> tuple[torch.Tensor, torch.Tensor]:
        small, key = self._seen(photo)
        whole, glimpses = self._recall(key), self._recall(key + _GLIMPSES)
        if whole is None or glimpses is None:
            whole, glimpses = self._keep_both(key, *self.encode_closely(small))
        return whole, glimpses.float()

    def embed_texts(self, texts: Sequence[str]) -> torch.Tensor:
        keys = {text: _digest(b"text " + text.encode()) for text in texts}
        known = {text: found for text, key in keys.items() if (found := self._recall(key)) is not None}
        new = [text for text in keys if text not in known]
        for batch in track("Encoding captions", [new[i : i + 16] for i in range(0, len(new), 16)]):
            for text, embedding in zip(batch, self.encode_texts(batch), strict=True):
                known[text] = self._keep(keys[text], embedding)
        return torch.stack([known[text] for text in texts])

    def encode_on_cluster(self, name: str, photos: Sequence[Path], *, closely: bool) -> None:
        """Fill the cache with what it lacks of `photos`. The workers know this model by `name`."""
        keys = {photo: self._seen(photo)[1] for photo in track("Looking photos up", photos)}
        new = [photo for photo, key in keys.items() if not self._entry(key + _GLIMPSES * closely).exists()]
        encoder = partial(_photo_encoder, name, closely)
        results = _cluster.mapped(encoder, [str(photo.resolve()) for photo in new], block=64)
        keep: Callable[..., object] = self._keep_both if closely else self._keep
        for photo, parts in zip(track("Encoding photos on the cluster", new), results, strict=True):
            keep(keys[photo], *map(torch.tensor, parts))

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

    def _keep_both(self, key: str, whole: torch.Tensor, glimpses: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return self._keep(key, whole), self._keep(key + _GLIMPSES, glimpses.half())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def embed_photos(name: str, photos: Sequence[Photo]) -> torch.Tensor:
    """By the backbone `name`, with the help of a cluster or of other training processes where there are any."""
    _ask_cluster(name, photos, closely=False)
    return _processes.shared_out(backbone(name).embed_photos, photos)


def embed_closely(name: str, photos: Sequence[Photo]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Embeddings (photos, dim) and glimpses (photos, count, dim), a few photos at a time, since glimpses are large."""
    _ask_cluster(name, photos, closely=True)
    seen = map(backbone(name).embed_closely, track("Encoding photos", photos))
    while chunk := list(islice(seen, _CHUNK)):
        wholes, glimpses = zip(*chunk, strict=True)
        yield torch.stack(wholes), torch.stack(glimpses)


def embed_from_afar(name: str, photos: Sequence[Photo]) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """As `embed_closely`, but each photo is its own one glimpse, which costs nothing more."""
    return ((wholes, wholes[:, None]) for wholes in embed_photos(name, photos).split(_CHUNK))


def _ask_cluster(name: str, photos: Sequence[Photo], *, closely: bool) -> None:
    if _cluster.is_joined():
        files = [Path(photo) for photo in photos if not isinstance(photo, Image.Image)]
        backbone(name).encode_on_cluster(name, files, closely=closely)


def _photo_encoder(name: str, closely: bool) -> Callable[[str], list[object]]:
    model = backbone(name)

    def encode(photo: str) -> list[object]:
        small = model.reduced(read_small(photo)[0])
        return [part.tolist() for part in (model.encode_closely(small) if closely else [model.encode_photo(small)])]

    return encode


def backbone(name: str) -> Backbone:
    """A SigLIP model by its name on the hub, or "open_clip:ARCHITECTURE:WEIGHTS"."""
    if name.startswith(OPEN_CLIP):
        from polycaption.core._open_clip import open_clip_model

        return open_clip_model(name.removeprefix(OPEN_CLIP))
    from polycaption.core._siglip import siglip

    return siglip(name)
