"""Which labelled categories captions name (MHCG, section 5.2)."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from polycaption.core._coco import Category
from polycaption.core._sentences import sentence_embeddings
from polycaption.core._words import noun_phrases
from polycaption.core.metrics._references import words

LEFT_OUT = "person"
"""As in the authors' code: both sides of the split know people, and captions have too many words for them."""
NAMES = ("OP", "OR", "OF1", "CP", "CR", "CF1")
_SYNONYMS = 5
_LEAST_LIKENESS = 0.65  # a small corpus has no five synonyms of "fork", and would offer "head"


def synonyms(categories: Sequence[Category], corpus: Iterable[str]) -> dict[str, list[str]]:
    """Each category's name, and the five noun phrases of `corpus` nearest to it in Sentence-BERT's space, of those
    that are nearer to it than to any other category or supercategory."""
    names = [category.name for category in categories]
    found = Counter(p for text in corpus for phrase in noun_phrases(text.lower()) for p in {phrase, phrase.split()[-1]})
    phrases = sorted(phrase for phrase, count in found.items() if count > 1 and words(phrase) == phrase.split())
    if not phrases:
        return {name: [name] for name in names}
    rivals = names + sorted({category.supercategory for category in categories} - {"", *names})
    likeness = sentence_embeddings(phrases) @ sentence_embeddings(rivals).T
    nearest = likeness.argmax(1)
    result = {}
    for column, name in enumerate(names):
        own = sorted(
            np.flatnonzero((nearest == column) & (likeness[:, column] >= _LEAST_LIKENESS)),
            key=lambda row: -likeness[row, column],
        )
        result[name] = list(dict.fromkeys([name, *(phrases[row] for row in own[:_SYNONYMS])]))
    return result


def named(captions: Sequence[str], phrases: dict[str, list[str]]) -> np.ndarray:
    """(captions, categories), true where a caption has one of the category's `phrases` or its plural.

    Longer phrases go first and use their words up, so that a hot dog is no dog.
    """
    column = {" ".join(words(phrase)): i for i, own in enumerate(phrases.values()) for phrase in own}
    pattern = re.compile(rf"\b({'|'.join(map(re.escape, sorted(column, key=len, reverse=True)))})(?:e?s)?\b")
    result = np.zeros((len(captions), len(phrases)), dtype=bool)
    for row, caption in enumerate(captions):
        result[row, [column[phrase] for phrase in pattern.findall(" ".join(words(caption)))]] = True
    return result


def counts(said: np.ndarray, present: np.ndarray) -> np.ndarray:
    """(photos, 3, categories): what each photo adds to M_c, M_p and M_g."""
    return np.stack([said & present, said, present], 1)


def scores(by_photo: np.ndarray) -> dict[str, float]:
    """Equation 12, from `counts`. A category that is never named has a precision of 0."""
    correct, said, present = by_photo.sum(0)
    op, recall = correct.sum() / max(said.sum(), 1), correct.sum() / max(present.sum(), 1)
    cp, cr = (correct / said.clip(1)).mean(), (correct / present.clip(1)).mean()
    return dict(zip(NAMES, map(float, (op, recall, _f1(op, recall), cp, cr, _f1(cp, cr))), strict=True))


def f1_by_category(by_photo: np.ndarray) -> list[float]:
    correct, said, present = by_photo.sum(0)
    return (2 * correct / (said + present).clip(1)).tolist()


def _f1(precision: float, recall: float) -> float:
    return 2 * precision * recall / max(precision + recall, 1e-12)
