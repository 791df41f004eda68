"""Sentence-BERT: how close in meaning two texts are."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polycaption.core._hub import MINILM, frozen, shared

_tokenizing = threading.Lock()  # padding and truncation are state of a fast tokenizer


def _load(folder: Path) -> Any:
    """From its parts, so that a local copy needs none of the model's subfolders."""
    # Imported here, so that heat maps, agents and the page's start do not wait for it.
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    words = Transformer(str(folder))
    return frozen(SentenceTransformer(modules=[words, Pooling(words.get_embedding_dimension(), "mean")], device="cpu"))


def sentence_embeddings(texts: Sequence[str]) -> np.ndarray:
    """(texts, dim), of unit length."""
    encoder = shared(_load, MINILM)
    with _tokenizing:
        return encoder.encode(list(texts), normalize_embeddings=True, show_progress_bar=False)
