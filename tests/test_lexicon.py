import dataclasses

import pytest
import torch
from drawings import drawing

from polycaption.core.mhcg._agent import Memory
from polycaption.core.mhcg._lexicon import Guided, Lexicon, lexicon_of
from polycaption.core.mhcg._store import load_agent, save_agent


class Flat:
    """Finds every token as likely: the end, "a", "cat", "kitten", "sofa", "ze" and "bra"."""

    decoder = None

    def begin(self, z):
        return torch.zeros(len(z), 7).log_softmax(1)

    def after(self, lanes, columns):
        return self.begin(lanes)


@pytest.fixture
def voice():
    embeddings = torch.tensor([[1, 0, 0], [0.99, 0.1, 0], [0, 1, 0], [0, 0, 1.0]])
    columns = torch.tensor([[2, 3, 4, 5], [0, 0, 0, 6]])
    return Guided(Flat(), Lexicon(embeddings, torch.full((4,), -0.5), columns, torch.arange(7) > 1), 3.0)


def test_words_that_fit_gain_from_other_words_and_not_from_grammar(voice):
    (p,) = voice.begin(torch.tensor([[0, 1.0, 0]])).exp()
    assert p.argmax() == 4
    assert p[:2].tolist() == pytest.approx([1 / 7] * 2)
    assert p.sum() == pytest.approx(1)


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
    lexicon = lexicon_of(captions, [], ann.networks.decoder, ann.architecture.text_backbone)
    assert (lexicon.columns[1] > 0).tolist() == [False, False, True]


def test_heard_words_keep_their_higher_bar_in_a_saved_agent(agents, tmp_path):
    ann = load_agent(agents[0])
    ann.networks.decoder.add_words(["a blue square"])
    ann = dataclasses.replace(ann, held=Memory(ann.perceive([drawing("blue")]), ("a blue square",)))
    save_agent(ann, tmp_path / "ann")
    again = load_agent(tmp_path / "ann")
    assert again.memory.captions[-1] == "a blue square"
    assert ann.lexicon.bars.tolist() == again.lexicon.bars.tolist() == [1.5, 2.5, 1.5, 1.5, 1.5]


def test_an_english_agents_article_fits_its_noun(agents):
    decoder = load_agent(agents[0]).networks.decoder
    ids = decoder.token_ids("a elephant and a umbrella by a unicorn on a one way street")
    assert decoder.text_of(ids).startswith("a elephant")
    decoder._english = True
    assert decoder.text_of(ids) == "an elephant and an umbrella by a unicorn on a one way street"
