import dataclasses

import pytest
import torch
from drawings import drawing

from polycaption.core import sample_photos
from polycaption.core.mhcg._agent import best_of
from polycaption.core.mhcg._lexicon import Lexicon
from polycaption.core.mhcg._search import Found, search
from polycaption.core.mhcg._settings import UNAIDED, Proposing
from polycaption.core.mhcg._store import load_agent

TOKENS = [".", "a", "on", "boy", "kid", "train", "ze", "bra"]
WORDS = ("boy", "kid", "train", "zebra")
LEXICON = Lexicon(
    WORDS,
    embeddings=torch.tensor([[1.0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]]),
    sightings=torch.zeros(4, 3),
    centre=torch.zeros(3),
    bars=torch.zeros(4),
    columns=torch.tensor([[3, 4, 5, 6], [0, 0, 0, 7]]),
    free=torch.arange(8) > 2,
)
NOUNS = {"boy": 0.5, "kid": 0.3, "train": 0.1, "ze": 0.1}
AFTER_A_NOUN = {".": 0.9, "on": 0.09, **dict.fromkeys(NOUNS, 0.0025)}


class Bigrams:
    """A voice, and its decoder, in which a token depends on the one before."""

    vocabulary, longest = torch.arange(len(TOKENS)), 8

    def __init__(self, **changes):
        table = {".": {"a": 1}, "a": NOUNS, "on": {"a": 1}, "ze": {"bra": 1}} | changes
        rows = [[table.get(last, AFTER_A_NOUN).get(token, 1e-9) for token in TOKENS] for last in TOKENS]
        self.decoder, self._scores = self, torch.tensor(rows).log()

    def text_of(self, ids):
        return " ".join(TOKENS[i] for i in ids).replace("ze bra", "zebra")

    def begin(self, z):
        return self._scores[[0] * len(z)]

    def after(self, lanes, columns):
        return self._scores[columns]


def found(*photos, voice=None):
    bonus = torch.tensor([[float(photo.get(word, 0)) for word in WORDS] for photo in photos])
    return search(voice or Bigrams(), torch.zeros(len(photos), 3), LEXICON, bonus)


def best(voice=None, **bonus):
    return found(bonus, voice=voice)[0][0].text


def test_a_word_that_fits_waits_for_a_place_where_it_belongs():
    assert best() == "a boy"
    assert best(train=9) == "a train"
    assert best(boy=9, train=9) in ("a boy on a train", "a train on a boy")


def test_a_word_that_hardly_fits_is_not_worth_a_phrase():
    assert best(boy=9, train=1) == "a boy"


def test_a_synonym_earns_nothing_more():
    assert best(boy=12, kid=11) == "a boy"


def test_half_a_word_earns_nothing():
    assert best(Bigrams(ze={".": 0.95, "bra": 0.05}), zebra=9) == "a zebra"


def test_a_caption_is_never_empty_and_ends_at_the_longest():
    assert best(Bigrams(**{".": {".": 0.99, "a": 0.01}})) == "a boy"
    assert best(Bigrams(a={"a": 1})).split() == ["a"] * 8


def test_each_photo_gets_different_captions_the_best_first_whatever_is_beside_it():
    photos = {"boy": 9, "train": 8}, {}, {"zebra": 7, "kid": 5}
    together = found(*photos)
    assert together == [found(photo)[0] for photo in photos]
    for own in together:
        assert own == sorted(own, reverse=True)
        assert len({text for _, text in own}) == len(own) > 1


@pytest.mark.parametrize(("lead", "expected"), [(4, "fluent"), (6, "true")])
def test_the_text_encoder_overrules_the_search_only_by_a_lead(lead, expected):
    candidates = [[Found(0, "alone")], [Found(-1, "fluent"), Found(-2, "true")]]
    captions = best_of(candidates, torch.zeros(2, 3), lambda z, texts: [lead * (text == "true") for text in texts])
    assert captions == ["alone", expected]


def test_neither_the_papers_agents_search_nor_those_with_long_captions(agents, monkeypatch):
    monkeypatch.setattr("polycaption.core.mhcg._agent.search", lambda *_: [[Found(0, "searched")]])
    ann, red = load_agent(agents[0]), [drawing("red", 99)]
    wordy = dataclasses.replace(ann, architecture=ann.architecture.model_copy(update={"longest": 31}))
    assert ann.best_captions(red) == ["searched"]
    for agent, settings in ((ann, UNAIDED), (ann, Proposing(search=False)), (wordy, None)):
        assert agent.best_captions(red, settings) == ["a red square"]


@pytest.mark.real
def test_a_searched_caption_names_what_its_photo_shows():
    photos = [sample_photos()[name] for name in ("cat", "motorcycle")]
    cat, motorcycle = load_agent("coco-a-fused").best_captions(photos)
    assert ("cat" in cat, "motorcycle" in motorcycle) == (True, True)
