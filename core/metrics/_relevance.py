"""How well captions fit their photo and its gold captions (HBoP, appendix C.2.2)."""

from collections.abc import Sequence

import numpy as np

from polycaption.core._hub import SIGLIP
from polycaption.core._photos import Photo
from polycaption.core._sentences import sentence_embeddings
from polycaption.core._siglip import siglip


def sbert_score(captions: Sequence[str], gold: Sequence[str]) -> float:
    """100 times the mean cosine between a caption and a gold caption."""
    return float(100 * (sentence_embeddings(captions) @ sentence_embeddings(gold).T).mean())


def siglip_scores(photo: Photo, captions: Sequence[str]) -> np.ndarray:
    """100 times each caption's cosine with the photo in SigLIP's space, which is on another scale than CLIP-S."""
    model = siglip(SIGLIP)
    return 100 * (model.embed_texts(captions) @ model.embed_photos([photo])[0]).numpy()
