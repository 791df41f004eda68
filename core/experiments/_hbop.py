"""HBoP's experiment: five captions a photo by each method, scored for Tables 1 and 2 and Figure 3."""

import hashlib
import random
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polycaption.core._captioning import METHOD_FUNCTIONS, Method
from polycaption.core._device import seeded
from polycaption.core._errors import PolycaptionError
from polycaption.core._progress import track
from polycaption.core._sentences import sentence_embeddings
from polycaption.core.experiments._journal import VERSION, Journal
from polycaption.core.hbop._grounded import whole_only_captions
from polycaption.core.hbop._paper import paper_captions
from polycaption.core.hbop._scene import scene_of
from polycaption.core.metrics._bootstrap import Estimate, estimate
from polycaption.core.metrics._diversity import div_n, mbleu4, mutual_counts, pair_distance, pcd
from polycaption.core.metrics._integrity import judge
from polycaption.core.metrics._relevance import sbert_score, siglip_scores

_N = 5
_RATED = 2  # captions a photo, as in appendix C.2.3
_METHODS: dict[str, Method] = {
    **METHOD_FUNCTIONS,
    "whole-only": whole_only_captions,
    "paper-unpadded": partial(paper_captions, padding="none"),
    "paper-fully-padded": partial(paper_captions, padding="full"),
}


@dataclass(frozen=True)
class Outcome:
    captions: dict[str, dict[Path, list[dict[str, Any]]]]
    """By method and photo, as in a caption file."""
    results: dict[str, Any]
    """The content of results.json."""


@dataclass
class _Photo:
    path: Path
    gold: list[str]
    key: str
    """Of the file's content, so that no kept piece outlives a photo's replacement."""
    captions: dict[str, list[dict[str, Any]]] = field(default_factory=dict)

    def texts(self, method: str) -> list[str]:
        return [caption["text"] for caption in self.captions[method]]


def run_experiment(
    gold: dict[Path, list[str]], methods: Sequence[str], journal: Journal, *, seed: int, judge_name: str | None
) -> Outcome:
    """`methods` on the photos of `gold`, between a row of random captions and one of the gold captions."""
    if judge_name:
        judge(judge_name)  # a wrong name must not wait for hours of captioning
    photos = _with_features(gold)
    for photo in track("Captioning", photos):
        for method in methods:
            photo.captions[method] = journal.once([method, photo.key], partial(_captions, photo.path, method, seed))

    rows = {"random": _from_other_photos([photo.texts(methods[-1]) for photo in photos], seed)}
    rows |= {method: [photo.texts(method) for photo in photos] for method in methods}
    if all(len(photo.gold) >= _N for photo in photos):
        rows["gold"] = [photo.gold[:_N] for photo in photos]
    else:
        warnings.warn(f"the tables have no gold row, which needs {_N} captions for every photo", stacklevel=1)

    scores: dict[str, list[dict[str, Any]]] = {row: [] for row in rows}
    gold_scores, picked = [], []
    for i, photo in enumerate(track("Scoring", photos)):
        chance = random.Random(f"{seed} {photo.key}")
        picked.append(chance.randrange(_N))
        gold_scores.append(siglip_scores(photo.path, [chance.choice(photo.gold[:_N])]).item())
        rated = chance.sample(range(_N), _RATED)
        for row, sets in rows.items():
            own = journal.once(["scores", photo.key, sets[i], photo.gold], partial(_scores, photo, sets[i]))
            if judge_name and row != "random":
                texts = [sets[i][slot] for slot in rated]
                own["integrity"] = journal.once([judge_name, texts], partial(_integrity, judge_name, texts))
            scores[row].append(own)

    figure = {
        row: [own["SigLIP"][slot] for own, slot in zip(scores[row], picked, strict=True)]
        for row in ("random", *methods)
    }
    results = {
        "version": VERSION,
        "experiment": "hbop",
        "photos": len(photos),
        "seed": seed,
        "judge": judge_name,
        "scores": {
            row: {name: e._asdict() for name, e in _estimates(own, seed).items()} for row, own in scores.items()
        },
        "siglip_scores": {"gold": gold_scores, **figure},
    }
    return Outcome({method: {photo.path: photo.captions[method] for photo in photos} for method in methods}, results)


def _with_features(gold: dict[Path, list[str]]) -> list[_Photo]:
    photos = []
    for path, texts in gold.items():
        if scene_of(path).is_featureless():
            warnings.warn(f"{path}: left out, since it is featureless", stacklevel=1)
        else:
            photos.append(_Photo(path, texts, hashlib.sha256(path.read_bytes()).hexdigest()))
    if len(photos) < 2:
        raise PolycaptionError(f"the experiment needs two photos or more, and has {len(photos)}")
    return photos


def _captions(path: Path, method: str, seed: int) -> list[dict[str, object]]:
    captions = list(_METHODS[method](scene_of(path), _N, seeded(seed)))
    # Where a method finds fewer, saying them again costs it diversity, as it does the greedy row.
    return [caption._as_json() for caption in (captions * _N)[:_N]]


def _from_other_photos(sets: list[list[str]], seed: int) -> list[list[str]]:
    chance = random.Random(seed)
    return [
        [chance.choice(sets[(i + chance.randrange(1, len(sets))) % len(sets)]) for _ in range(_N)]
        for i in range(len(sets))
    ]


def _scores(photo: _Photo, texts: list[str]) -> dict[str, Any]:
    distance = pair_distance(sentence_embeddings(texts))
    return {
        # A gold caption is scored against the others, and not against itself.
        "SBERT": 100 * (1 - distance) if texts == photo.gold[:_N] else sbert_score(texts, photo.gold),
        "SigLIP": siglip_scores(photo.path, texts).tolist(),
        "distance": distance,
        "PCD": pcd(distance),
        "mBLEU-4": mutual_counts(texts).tolist(),
        "Div-1": div_n(texts, 1),
        "Div-2": div_n(texts, 2),
    }


def _integrity(judge_name: str, texts: list[str]) -> float:
    return float(judge(judge_name).rate(list(dict.fromkeys(texts))).mean())


def _estimates(by_photo: list[dict[str, Any]], seed: int) -> dict[str, Estimate]:
    return {
        name: estimate(np.array([own[name] for own in by_photo]), seed, mbleu4 if name == "mBLEU-4" else np.mean)
        for name in by_photo[0]
    }
