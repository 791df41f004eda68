"""Scores against gold captions (MHCG, section 4.2). All three see lower-cased words and no punctuation."""

import re
import shutil
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU

from polycaption.core._device import device
from polycaption.core._errors import PolycaptionError
from polycaption.core._hub import shared

Gold = Sequence[Sequence[str]]
_BLEU = BLEU(tokenize="none", smooth_method="none", effective_order=True)


def words(caption: str) -> list[str]:
    return re.findall(r"[^\W_]+", caption.lower())


def _plain(caption: str) -> str:
    return " ".join(words(caption))


def bleu_counts(caption: str, references: Sequence[str]) -> list[int]:
    """Four counts of matches, four totals and two lengths."""
    score = _BLEU.sentence_score(_plain(caption), list(map(_plain, references)))
    return [*score.counts, *score.totals, score.sys_len, score.ref_len]


def bleu4(by_photo: np.ndarray) -> float:
    """Corpus BLEU-4 from 0 to 1, from each caption's `bleu_counts`."""
    total = by_photo.sum(0).tolist()
    return BLEU.compute_bleu(total[:4], total[4:8], total[8], total[9]).score / 100


def meteor(captions: Sequence[str], gold: Gold) -> float:
    """METEOR 1.5 over the corpus, from 0 to 1. Its program reads a caption a line, which `_plain` ensures."""
    library = _optional("pycocoevalcap.meteor.meteor")
    if not shutil.which("java"):
        raise PolycaptionError("it needs Java, which is not on PATH")
    references = {i: list(map(_plain, own)) for i, own in enumerate(gold)}
    try:
        return library.Meteor().compute_score(references, {i: [_plain(text)] for i, text in enumerate(captions)})[0]
    except (OSError, ValueError) as error:
        raise PolycaptionError("its Java program stopped; check that `java -version` works") from error


def bert_scores(captions: Sequence[str], gold: Gold, model: str) -> np.ndarray:
    """BERTScore's F1 of each caption with its best reference, not rescaled."""
    _optional("bert_score")
    scorer = shared(_bert_scorer, model, users_own=True)
    return scorer.score(list(map(_plain, captions)), [list(map(_plain, own)) for own in gold])[2].numpy()


def _bert_scorer(source: Path) -> Any:
    from bert_score import BERTScorer
    from bert_score.utils import model2layers
    from transformers import AutoConfig

    name = source.as_posix()
    layers = (
        model2layers.get(name)
        or model2layers.get(source.name)
        or AutoConfig.from_pretrained(name, trust_remote_code=False).num_hidden_layers
    )
    return BERTScorer(name, num_layers=layers, device=str(device()), use_fast_tokenizer=True)


def _optional(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise PolycaptionError("it needs `pip install 'polycaption[scores]'`") from error
