import itertools

import pytest
import torch
from drawings import drawing
from hypothesis import given
from hypothesis import strategies as st

from polycaption.core._device import seeded
from polycaption.core._words import NO_ENDING, complete_phrases, noun_phrases, singular, stems, things
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._phrasing import Phrasing, finished_text
from polycaption.core.hbop._views import everything
from polycaption.core.hbop._writing import Request, Row, write_rows


@pytest.mark.parametrize(
    ("text", "cut_off", "expected"),
    [
        ("a player holding a racket and a racket", False, "a player holding a racket"),
        ("umbrellas, umbrellas and blue umbrellas", False, "umbrellas"),
        ("a boat in the water near a body of water", False, "a boat in the water"),
        ("two people eating food and eating", False, "two people eating food"),
        ("a bench, benches and a tree", False, "a bench"),
        ("sail sail sail", False, "sail"),
        ("a bus a bus", False, "a bus"),
        ("a bus a red bus", False, "a bus"),
        ("a man holding a man", False, "a man"),
        ("a man holding a racket racket", False, "a man holding a racket"),
        ("two hot dogs holding hot dogs", False, "two hot dogs"),
        ("a teddy bear teddy bear", False, "a teddy bear"),
        ("parked a parked", False, "parked"),
        ("a man with a union jack union jack umbrella", False, "a man"),
        ("a man playing tennis on a tennis court", False, "a man playing tennis on a tennis court"),
        ("a dog's bowl on a mat in front of a", True, "a dog's bowl on a mat"),
        ("a dog on a mat next to a large wooden", True, "a dog on a mat"),
        ("a dog standing next to", False, "a dog"),
        ("a very large", True, ""),
    ],
)
def test_a_caption_ends_before_it_loops_or_breaks_off(text, cut_off, expected):
    assert complete_phrases(text, cut_off=cut_off) == expected


@given(
    st.lists(st.sampled_from(["a", "the", "of", "and", "on", ",", "dog", "dogs", "red", "mat", "sitting"])),
    st.booleans(),
)
def test_what_is_kept_is_a_beginning_with_no_loop_or_loose_end(words, cut_off):
    check_what_is_kept(words, cut_off)


def test_no_short_caption_keeps_a_loop_or_a_loose_end():
    for words in itertools.product(["a", "on", "dog", "red", "sitting"], repeat=5):
        check_what_is_kept(list(words), cut_off=False)


def check_what_is_kept(words, cut_off):
    kept = complete_phrases(" ".join(words), cut_off=cut_off).replace(",", " ,").split()
    assert kept == words[: len(kept)]
    assert not set(kept[-1:]) & NO_ENDING
    assert "dog dog" not in " ".join(kept)


def test_a_noun_and_its_plural_are_one_thing():
    plural = ["dogs", "buses", "glasses", "horses", "benches", "boxes", "tomatoes", "shoes", "planes", "plans", "skis"]
    one = ["dog", "bus", "glass", "horse", "bench", "box", "tomato", "shoe", "plane", "plan", "ski"]
    assert [things(word) for word in one] == [things(word) for word in plural]
    assert len(stems(" ".join(one))) == len(one)


def test_a_plural_loses_its_whole_ending_and_a_singular_nothing():
    plural = ["buses", "houses", "glasses", "vases", "benches", "dishes", "boxes", "ties", "skis", "women"]
    expected = ["bus", "house", "glass", "vase", "bench", "dish", "box", "tie", "ski", "woman"]
    assert list(map(singular, plural)) == list(map(singular, expected)) == expected


def test_things_and_noun_phrases():
    text = "a pair of red shoes sitting on top of an old wooden park bench, and a t-shirt"
    assert things(text) == stems("shoe bench t-shirt")
    assert noun_phrases(text) == ["red shoes", "park bench", "t-shirt"]


def next_piece(phrasing, written, liked, least=0, group=0):
    """What is chosen after `written` when BLIP likes each of `liked` one nat better than the next."""
    model = blip()
    row = Row(Request(everything(8), "a", 0.0, least=least, group=group), [], model.token_ids(written))
    logits = torch.full((1, model.tokenizer.get_vocab_size()), -20.0)
    logits[0, [model.tokenizer.token_to_id(piece) for piece in liked.split()]] = -torch.arange(len(liked.split())) * 1.0
    return model.pieces(phrasing.choose(model, [row], logits, torch.zeros(1)))[0]


@pytest.mark.parametrize(
    ("written", "liked", "least", "expected"),
    [
        ("", "ara a", 0, "a"),
        ("a cat", "[SEP] on", 0, "[SEP]"),
        ("a cat", ". on", 0, "[SEP]"),
        ("a cat", "[SEP] . on", 3, "on"),
        ("a cat with", "[SEP] a", 0, "a"),
        ("a cat", "cat ##s on", 0, "on"),
    ],
)
def test_the_next_token_keeps_a_caption_well_formed(written, liked, least, expected):
    assert next_piece(Phrasing(0.0), written, liked, least) == expected


def test_rows_turn_from_a_bigram_that_others_wrote_but_not_from_half_a_word():
    phrasing = Phrasing(0.7)
    assert [next_piece(phrasing, "a", "cat dog") for _ in range(3)] == ["cat", "cat", "dog"]
    assert next_piece(phrasing, "a", "cat dog", group=1) == "cat"
    assert [next_piece(phrasing, "a cat", "##s on") for _ in range(3)] == ["##s"] * 3


def test_rows_that_start_alike_end_differently():
    model = blip()
    encoded, requests = model.remember(model.embed(drawing("red"))), [Request(everything(8), "a", 0.0)] * 4
    alike, apart = (
        {tuple(r.written) for r in write_rows(model, encoded, requests, Phrasing(p), seeded(0))} for p in (0, 2)
    )
    assert len(alike) == 1 < len(apart)


@pytest.mark.parametrize(("text", "expected"), [("a red t - shirt", "a red t-shirt"), ("a cat . . dog", None)])
def test_stray_marks_rule_a_caption_out(text, expected):
    model = blip()
    assert finished_text(model, Row(Request(everything(8), "a"), [], [*model.token_ids(text), model.end])) == expected
