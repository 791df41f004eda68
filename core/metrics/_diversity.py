"""How different one photo's captions are from each other (HBoP, appendix C.2.1)."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import pdist

from polycaption.core._sentences import sentence_embeddings
from polycaption.core.metrics._references import bleu4, bleu_counts, words


def ngrams(caption: str, n: int) -> set[tuple[str, ...]]:
    tokens = words(caption)
    return {tuple(tokens[i : i + n]) for i in range(len(tokens) - n + 1)}


def div_n(captions: Sequence[str], n: int) -> float:
    """Distinct n-grams over words."""
    distinct = {gram for caption in captions for gram in ngrams(caption, n)}
    return len(distinct) / max(1, sum(len(words(caption)) for caption in captions))


def pair_distance(embeddings: np.ndarray) -> float:
    """The mean cosine distance between two of the unit-length sentence `embeddings`."""
    return float(pdist(embeddings, "sqeuclidean").mean() / 2)


def pcd(distance: float) -> float:
    """A pair distance on the scale of the paper's tables, which give five identical captions 0.6."""
    return 0.6 + 0.4 * distance


def mutual_counts(captions: Sequence[str]) -> np.ndarray:
    """BLEU's counts for each caption against the others, (captions, 10)."""
    return np.array([bleu_counts(text, [*captions[:i], *captions[i + 1 :]]) for i, text in enumerate(captions)])


def mbleu4(counts: np.ndarray) -> float:
    """From every photo's `mutual_counts`: the corpus BLEU-4 of each caption slot against the others, averaged."""
    return float(np.mean([bleu4(slot) for slot in counts.swapaxes(0, 1)]))


def diversity(captions: Sequence[str]) -> dict[str, float]:
    """Of two or more captions of one photo."""
    return {
        "distance": pair_distance(sentence_embeddings(captions)),
        "Div-1": div_n(captions, 1),
        "Div-2": div_n(captions, 2),
        "mBLEU-4": mbleu4(mutual_counts(captions)[None]),
    }
