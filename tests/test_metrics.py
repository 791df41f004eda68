import numpy as np
import pytest
import sacrebleu
from scipy import stats

from polycaption.core.metrics._bootstrap import estimate
from polycaption.core.metrics._diversity import div_n, mbleu4, mutual_counts, pair_distance, pcd
from polycaption.core.metrics._integrity import judge
from polycaption.core.metrics._relevance import sbert_score


def test_div_n_is_distinct_ngrams_over_words():
    captions = ["A dog on a mat.", "a dog in the sun"]
    assert (div_n(captions, 1), div_n(captions, 2)) == (7 / 10, 7 / 10)
    assert div_n(captions[:1] * 5, 2) == 4 / 25


def test_pair_distance_and_the_papers_scale():
    assert pair_distance(np.array([[1.0, 0], [1, 0], [0, 1]])) == pytest.approx(2 / 3)
    assert pcd(pair_distance(np.ones((5, 1)))) == 0.6


def test_mbleu_is_the_corpus_bleu_of_each_slot_against_the_others():
    sets = [
        ["a dog on a mat in the sun", "a dog on a mat", "the cat on a mat in a room"],
        ["two men ride bikes down a hill", "men ride bikes down the road", "a race"],
    ]
    slots = [list(slot) for slot in zip(*sets, strict=True)]
    expected = [sacrebleu.corpus_bleu(slots[k], slots[:k] + slots[k + 1 :], "none").score / 100 for k in range(3)]
    assert mbleu4(np.array([mutual_counts(own) for own in sets])) == pytest.approx(np.mean(expected))
    assert mbleu4(mutual_counts([sets[0][0]] * 5)[None]) == pytest.approx(1)


def test_sbert_is_the_mean_over_all_pairs():
    apart = sbert_score(["a red cat"], ["the blue circle"])
    assert apart < 99.9
    assert sbert_score(["a red cat"], ["a red cat", "the blue circle"]) == pytest.approx((100 + apart) / 2, abs=1e-3)


def test_a_rating_depends_on_neither_its_batch_nor_its_full_stop(workshop):
    rate = judge(str(workshop / "models/judge")).rate
    short, long = rate(["a cat", "the red dog on a blue square"])
    assert rate(["A cat . "]) == pytest.approx([short], abs=1e-4)
    assert short != pytest.approx(long, abs=1e-3)


def test_the_interval_is_scipys():
    values = np.random.default_rng(0).normal(size=200)
    expected = stats.bootstrap([values], np.mean, method="percentile", random_state=1).confidence_interval
    assert estimate(values, 0) == pytest.approx((values.mean(), *expected), abs=0.02)
