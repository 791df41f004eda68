import numpy as np
import pytest
import torch
from drawings import drawing
from sklearn.feature_extraction.text import TfidfVectorizer

from polycaption.core import caption, iter_captions
from polycaption.core.hbop import _grounded, _region_sentences, _scene, _tags
from polycaption.core.hbop._choosing import Candidate, Pool, Weights
from polycaption.core.hbop._detector import Detections
from polycaption.core.hbop._hierarchy import WHOLE, Region
from polycaption.core.hbop._support import Checker

LEFT, RIGHT = (Region("regional", torch.tensor([[x, 0, x + 0.5, 1]])) for x in (0, 0.5))
DOG = "a dog on a lawn"


def choose(n, candidates):
    embeddings = TfidfVectorizer().fit_transform([candidate.text for candidate in candidates]).toarray()
    chosen = Pool(candidates, embeddings, Weights()).choose(n, candidates[0], dict.fromkeys(candidates, 10.0))
    return [candidate.text for candidate in chosen]


def test_a_caption_that_adds_something_beats_a_paraphrase():
    texts = [DOG, "a dog on a green lawn", "the dog chasing a ball", "a dog on a lawn outside", "a ball and a dog"]
    assert "ball" in choose(2, list(map(Candidate, texts)))[1]


@pytest.mark.parametrize(("likeness", "stray"), [(0.7, "near"), (1.4, "far")])
def test_a_set_is_neither_of_paraphrases_nor_of_strays(likeness, stray):
    candidates = [Candidate("first"), *(Candidate(text, is_drawn=False) for text in ("near", "between", "far"))]
    cosines = np.array([1, 0.9, 0.55, 0.1])
    embeddings = np.stack([cosines, np.sqrt(1 - cosines**2)], 1)

    def second(**weights):
        pool = Pool(candidates, embeddings, Weights(likeness=likeness, **weights))
        return pool.choose(2, candidates[0], dict.fromkeys(candidates, 10.0))[1].text

    assert (second(evenness=0), second()) == (stray, "between")


def test_a_thing_that_more_candidates_mention_is_trusted_more():
    candidates = list(map(Candidate, [DOG, "one kite", *["some ball"] * 3, *["the frisbee"] * 6]))
    pool = Pool(candidates, np.ones((len(candidates), 1)), Weights())  # so that nothing else parts them
    chosen = pool.choose(2, candidates[0], dict.fromkeys(candidates, 10.0))
    assert chosen[1].text == "the frisbee"


def test_a_thing_that_no_other_candidate_mentions_counts_against_a_caption():
    candidates = list(map(Candidate, [DOG, "one kite", "some dog"]))
    pool = Pool(candidates, np.ones((len(candidates), 1)), Weights())
    assert pool.choose(2, candidates[0], dict.fromkeys(candidates, 10.0))[1].text == "some dog"


def test_a_shortened_candidate_is_no_witness_and_does_not_move_the_mean():
    drawn, embeddings = [Candidate(DOG), Candidate("a kite near a fence")], np.eye(3)
    alone = Pool(drawn, embeddings[:2], Weights())
    beside = Pool([*drawn, Candidate("a kite", is_drawn=False)], embeddings, Weights())
    np.testing.assert_allclose(beside.relevance[:2], alone.relevance)


def test_no_caption_is_the_opening_of_another_even_if_that_leaves_fewer():
    texts = [DOG, f"{DOG} with a ball", "a dog on a lawnmower", "a red kite", "a red kite in the sky"]
    chosen = choose(5, list(map(Candidate, texts)))
    assert len(chosen) == 3
    assert {DOG, "a dog on a lawnmower"} < set(chosen)


def test_two_of_five_come_from_regions_though_others_are_more_different():
    whole = [DOG, "puppy chasing a ball", "grass under trees", "pet beside a fence", "sunny garden with flowers"]
    regional = [Candidate(f"today {DOG}", LEFT), Candidate(f"again {DOG}", RIGHT)]
    assert {candidate.text for candidate in regional} < set(choose(5, [*map(Candidate, whole), *regional]))


@pytest.fixture
def scripted(monkeypatch):
    """BLIP's candidates are the given ones, and SigLIP supports whatever names no zebra. Returns what it checked."""

    def use(whole, regional):
        checked = []

        def support(self, claims):
            checked.extend(text for text, _ in claims)
            return [0.0 if "zebra" in text else 18.0 if text == DOG else 10.0 for text, _ in claims]

        monkeypatch.setattr(_grounded, "of_whole", lambda *_: list(map(Candidate, whole)))
        monkeypatch.setattr(_grounded, "of_regions", lambda *_: [Candidate(text, LEFT) for text in regional])
        monkeypatch.setattr(Checker, "support", support)
        return checked

    return use


def test_unsupported_candidates_are_dropped_even_if_that_leaves_fewer(scripted):
    checked = scripted([DOG, DOG, "a red cat", "a zebra with a blue circle"], ["the green square", "a yellow zebra"])
    captions = caption(drawing("red"))
    assert {item.text for item in captions} == {DOG, "a red cat", "the green square"}
    assert {(item.level, item.box, item.support) for item in captions} == {
        ("whole", (0, 0, 96, 64), 18.0),
        ("whole", (0, 0, 96, 64), 10.0),
        ("regional", (0, 0, 48, 64), 10.0),
    }
    assert len(checked) == len(set(checked)) == 5


def test_a_candidate_with_an_unsupported_end_is_given_without_it_and_keeps_its_region(scripted):
    checked = scripted([DOG, DOG], ["a red cat on a mat with a zebra"])
    given = caption(drawing("red"))
    assert [(item.text, item.level) for item in given] == [(DOG, "whole"), ("a red cat on a mat", "regional")]
    assert "a red cat on a mat" in checked


def test_a_photo_with_no_well_formed_candidate_is_flagged(scripted):
    scripted([], [])
    assert [item.flag for item in caption(drawing("red"))] == ["unsupported"]


def test_a_regions_support_is_of_that_region():
    photo = drawing("red")
    photo.paste("blue", (48, 0, 96, 64))
    own, whole = Checker(photo).cosines([("a red square", region) for region in (LEFT, RIGHT, WHOLE)])
    assert len(set(own.tolist())) == 3
    np.testing.assert_allclose(whole, [own[2]] * 3, rtol=1e-4)


def test_the_first_caption_is_out_before_the_masks_and_quick_needs_none(monkeypatch):
    segmented, segment = [], _scene.segment
    monkeypatch.setattr(_scene, "segment", lambda photo: segmented.append(photo) or segment(photo))
    _scene.forget_scenes()
    assert {item.level for item in caption(drawing("red"), method="quick")} == {"whole"}
    coming = iter_captions(drawing("red"))
    first = next(coming)
    assert (first.level, first.flag, segmented) == ("whole", None, [])
    assert [first, *coming] == caption(drawing("red"))
    assert len(segmented) == 1


def test_the_hierarchy_has_sentences_tags_and_flags(with_regions, monkeypatch):
    def cosines(self, claims):
        own = torch.tensor([9.0 if "ball" in text else 1.0 for text, _ in claims])
        return own, own

    texts = {"global": "a dog with a red ball", "regional": "a zebra", "fine": "a dog with a red ball"}
    for module in (_region_sentences, _tags):
        monkeypatch.setattr(module, "written", lambda _, asked, *__: [Candidate(texts[r.level], r) for r, _ in asked])
    monkeypatch.setattr(
        Detections, "scores", lambda _, names, __: {n: -2.0 if n == "red ball" else -4.0 for n in names}
    )
    monkeypatch.setattr(
        Checker, "mask_fits", lambda _, nouns, r: dict.fromkeys(nouns, 5 if r.level == "global" else -5)
    )
    monkeypatch.setattr(Checker, "cosines", cosines)
    with_regions("global", "global", "regional", "fine", "fine")
    photo = drawing("red")
    photo.paste("white", (0, 0, 10, 64))
    assert [(item.level, item.text, item.flag) for item in caption(photo, every_region=True)] == [
        ("global", "a plain, featureless area", "featureless"),
        ("global", "a dog with a red ball", None),
        ("fine", "red ball", None),
    ]
