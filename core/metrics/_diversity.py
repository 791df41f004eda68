"""How different one photo's captions are from each other (HBoP, appendix C.2.1)."""

import re
from collections.abc import Sequence

import numpy as np
from sacrebleu.metrics import BLEU
from scipy.spatial.distance import pdist

_BLEU = BLEU(tokenize="none", smooth_method="none", effective_order=True)


def words(caption: str) -> list[str]:
    return re.findall(r"[^\W_]+", caption.lower())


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
    """BLEU's counts for each caption against the others, (captions, 10): 4 matches, 4 totals and 2 lengths."""
    texts = [" ".join(words(caption)) for caption in captions]
    scores = [_BLEU.sentence_score(text, texts[:i] + texts[i + 1 :]) for i, text in enumerate(texts)]
    return np.array([[*score.counts, *score.totals, score.sys_len, score.ref_len] for score in scores])


def mbleu4(counts: np.ndarray) -> float:
    """From every photo's `mutual_counts`: the corpus BLEU-4 of each caption slot against the others, averaged."""
    slots = counts.sum(0).tolist()
    return float(np.mean([BLEU.compute_bleu(c[:4], c[4:8], c[8], c[9]).score for c in slots]) / 100)
