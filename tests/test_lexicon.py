import dataclasses
import re

import pytest
import torch
from drawings import drawing

from polycaption.core.mhcg._agent import Memory
from polycaption.core.mhcg._lexicon import Glimpsed, Guided, Lexicon, lexicon_of
from polycaption.core.mhcg._settings import Proposing
from polycaption.core.mhcg._store import load_agent, save_agent


class Flat:
    """Finds every token as likely: the end, "a", "cat", "kitten", "sofa", "ze" and "bra"."""

    decoder = None

    def begin(self, z):
        return torch.zeros(len(z), 7).log_softmax(1)

    def after(self, lanes, columns):
        return self.begin(lanes)


def guided(bar=-0.5, grounding=0, persistence=0, kinds=None, glimpsed=None, **settings):
    """Its "zebra" has been said of photos that the text tower would call a sofa."""
    embeddings = torch.tensor([[1, 0, 0], [0.999, 0.04, 0], [0, 1, 0], [0, 0, 1.0]])
    sightings = torch.tensor([[0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 1.0, 0]])
    columns = torch.tensor([[2, 3, 4, 5], [0, 0, 0, 6]])
    bars, free = torch.full((4,), bar), torch.arange(7) > 1
    lexicon = Lexicon(tuple("abcd"), embeddings, sightings, torch.zeros(3), bars, columns, free)
    return Guided(Flat(), lexicon, Proposing(grounding=grounding, persistence=persistence, **settings), kinds, glimpsed)


@pytest.fixture
def voice():
    return guided()


def test_a_word_fits_photos_like_those_that_it_was_said_of():
    without, grounded = (guided(grounding=weight).begin(torch.tensor([[0, 1.0, 0]]))[0] for weight in (0, 1))
    assert without[5] <= without[3]
    assert grounded[5] > grounded[3] + 1


def test_a_word_gains_by_fitting_one_part_of_its_own_photo():
    z = torch.tensor([[0, 1.0, 0], [0, 1.0, 0.01]])
    glimpses = z[:, None].repeat(1, 3, 1)
    glimpses[1, 2] = torch.tensor([0, 0, 1.0])  # the second photo has a zebra in a corner
    plain, (with_zebra, without) = guided().begin(z), guided(glimpsed=Glimpsed(z, glimpses)).begin(z.flip(0))
    assert with_zebra[5] > plain[1, 5] + 1
    torch.testing.assert_close(without, plain[0])


def test_a_caption_is_slow_to_end_only_until_the_word_that_fits_is_said():
    voice = guided(bar=1.0, persistence=0.4)
    (first,) = voice.begin(torch.tensor([[0, 1.0, 0]]))
    (then,) = voice.after(torch.tensor([0]), torch.tensor([4]))
    assert first[1] - first[0] == pytest.approx(0.4 * 3 * 0.5, abs=0.01)
    assert then[0] == then[1]


def test_with_restraint_a_word_gains_half_as_much_and_a_caption_ends_when_it_would():
    z = torch.tensor([[0, 1.0, 0]])
    (bold,), (restrained,) = (guided(bar=1.0, persistence=0.4, restraint=on).begin(z) for on in (False, True))
    assert bold[4] - bold[2] == pytest.approx(3 * 0.5, abs=0.01)
    assert restrained[4] - restrained[2] == pytest.approx(1.5 * 0.5, abs=0.01)
    assert restrained[0] == restrained[1]


def test_sightings_point_to_a_words_photos_and_nowhere_for_a_word_of_all(agents):
    ann = load_agent(agents[0])
    ann.networks.decoder.add_words(captions := ["a blue", "a red", "a red"])
    latents = torch.eye(ann.architecture.dim)[[0, 1, 1]] + 5
    a, blue, red = lexicon_of(latents, captions, 3, ann.networks.decoder, ann.architecture.text_backbone).sightings
    assert not a.any()
    assert [*blue[:2].tolist(), *red[:2].tolist()] == pytest.approx([0.707, -0.707, -0.707, 0.707], abs=1e-3)


def test_words_that_fit_gain_from_other_words_and_not_from_grammar(voice):
    (p,) = voice.begin(torch.tensor([[0, 1.0, 0]])).exp()
    assert p.argmax() == 4
    assert p[:2].tolist() == pytest.approx([1 / 7] * 2)
    assert p.sum() == pytest.approx(1)


def test_with_kinds_a_word_gains_only_from_its_own_kind():
    animals, others = [0, 0, 1, 1, 0, 1, 0], [0, 0, 0, 0, 1, 0, 1]
    voice = guided(kinds=torch.tensor([animals, others, [0.0] * 7]).T)
    (p,) = voice.begin(torch.tensor([[0, 1.0, 0]])).exp()
    assert p[[2, 3, 5]].sum() == pytest.approx(3 / 7)
    assert p[4] + p[6] == pytest.approx(2 / 7)
    assert p[4] > 10 * p[6]
    voice.begin(torch.tensor([[0, 0, 1.0]]))
    assert voice.after(torch.tensor([0]), torch.tensor([5])).argmax() == 6


def test_a_word_once_said_takes_its_synonyms_bonus_with_it(voice):
    (first,) = voice.begin(torch.tensor([[1, 0.9, -2]]))
    (then,) = voice.after(torch.tensor([0]), torch.tensor([2])).tolist()
    assert first[3] > first[4] > first[6]
    assert then[4] > then[3] == pytest.approx(then[6], abs=0.05)


def test_a_word_of_two_tokens_is_finished(voice):
    assert voice.begin(torch.tensor([[0, 0, 1.0]])).argmax() == 5
    assert voice.after(torch.tensor([0]), torch.tensor([5])).argmax() == 6


def test_a_word_is_not_pushed_on_to_a_longer_one(agents):
    ann = load_agent(agents[0])
    ann.networks.decoder.add_words(captions := ["cat, cats", "zebra"])
    lexicon = lexicon_of(
        ann.memory.latents[:1].repeat(2, 1), captions, 2, ann.networks.decoder, ann.architecture.text_backbone
    )
    assert (lexicon.columns[1] > 0).tolist() == [False, False, True]


class Pieces:
    """A decoder that spells as GPT-2 does, and has been taught all these tokens."""

    pieces = ("<end>", " snow", " board", "board", " s", "s", "ing", " on", "on")
    vocabulary = torch.arange(len(pieces))

    def token_ids(self, text):
        found = re.findall("|".join([*sorted(self.pieces, key=len, reverse=True), "."]), " " + text)
        return [self.pieces.index(piece) if piece in self.pieces else -1 for piece in found]

    def text_of(self, ids):
        return "".join(self.pieces[token] for token in ids).strip()


@pytest.mark.parametrize(("word", "pushed"), [("snowboard", "board"), ("snowing", ""), ("snows", ""), ("snowon", "")])
def test_a_word_is_pushed_on_to_a_compound_but_not_to_an_ending(agents, word, pushed):
    ann = load_agent(agents[0])
    lexicon = lexicon_of(ann.memory.latents[:2], ["snow", word], 2, Pieces(), ann.architecture.text_backbone)
    assert lexicon.columns.tolist() == [[1, 1], [0, Pieces.pieces.index(pushed or "<end>")]]


def test_heard_words_keep_their_higher_bar_in_a_saved_agent(agents, tmp_path):
    ann = load_agent(agents[0])
    ann.networks.decoder.add_words(["a blue square"])
    ann = dataclasses.replace(ann, held=Memory(ann.perceive([drawing("blue")]), ("a blue square",)))
    save_agent(ann, tmp_path / "ann")
    again = load_agent(tmp_path / "ann")
    assert again.memory.captions[-1] == "a blue square"
    assert ann.lexicon.bars.tolist() == again.lexicon.bars.tolist() == [1.25, 2.25, 1.25, 1.25, 1.25]


@pytest.mark.parametrize(("heard", "bar"), [(["blue"] * 2, 2.25), (["blue blue blue"], 2.25), (["blue"] * 3, 1.25)])
def test_a_word_counts_as_the_agents_own_once_three_captions_have_it(agents, heard, bar):
    ann = load_agent(agents[0])
    ann.networks.decoder.add_words(captions := ["red", *heard])
    latents = ann.memory.latents[:1].repeat(len(captions), 1)
    lexicon = lexicon_of(latents, captions, 1, ann.networks.decoder, ann.architecture.text_backbone)
    assert lexicon.bars.tolist() == [bar, 1.25]


def test_an_english_agents_article_fits_its_noun(agents):
    decoder = load_agent(agents[0]).networks.decoder
    ids = decoder.token_ids("a elephant and a umbrella by a unicorn on a one way street")
    assert decoder.text_of(ids).startswith("a elephant")
    decoder._english = True
    assert decoder.text_of(ids) == "an elephant and an umbrella by a unicorn on a one way street"
