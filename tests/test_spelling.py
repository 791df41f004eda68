from types import SimpleNamespace

import pytest
import torch

from polycaption.core.mhcg._settings import PRESETS, Proposing
from polycaption.core.mhcg._spelling import Spelled, spelling_of
from polycaption.core.mhcg._store import load_agent

TOKENS = ["<end>", " a", " fur", " sit", " snow", "ting", "board", "ry", ","]
SPELT = {"a sitting": [1, 3, 5], "a furry snowboard": [1, 2, 7, 4, 6], "a okapiting": [1, 99, 5], "a fur": [1, 2]}
ALWAYS = {"<end>", " a", " fur", " sit", " snow", ","}


class Flat:
    """Finds every token as likely. Its columns are in another order than its tokens' ids."""

    decoder = SimpleNamespace(
        vocabulary=torch.tensor([0, *range(len(TOKENS) - 1, 0, -1)]),
        token_ids=SPELT.get,
        text_of=lambda ids: "".join(TOKENS[token] for token in ids).strip(),
    )

    def after(self, lanes, columns):
        return torch.zeros(len(lanes), len(TOKENS)).log_softmax(1)


def may_follow(captions, *tokens):
    in_order = [TOKENS[token] for token in Flat.decoder.vocabulary]
    voice = Spelled(Flat(), spelling_of(captions, Flat.decoder))
    odds = voice.after(
        torch.zeros(len(tokens), dtype=torch.long), torch.tensor(list(map(in_order.index, tokens)))
    ).exp()
    assert odds.sum(1).tolist() == pytest.approx([1] * len(tokens))
    return [{token for token, chance in zip(in_order, row, strict=True) if chance} for row in odds]


def test_an_ending_follows_only_the_tokens_that_it_has_followed():
    found = may_follow(list(SPELT), " fur", " sit", " snow", " a")
    assert found == [ALWAYS | {"ry"}, ALWAYS | {"ting"}, ALWAYS | {"board"}, ALWAYS]


@pytest.mark.parametrize("captions", [[], ["a fur"]])
def test_without_a_word_of_two_tokens_no_ending_follows(captions):
    assert may_follow(captions, " fur") == [ALWAYS]


@pytest.mark.real
def test_a_shipped_agent_makes_up_words_except_in_a_game():
    agent = load_agent("coco-b")
    decoder = agent.networks.decoder
    column = decoder.vocabulary.tolist().index
    (snow, board), (_, ting) = (map(column, decoder.token_ids(word)) for word in ("snowboard", "catting"))

    @torch.no_grad()
    def odds(settings):
        voice = agent.voice(settings)
        voice.begin(agent.memory.latents[:1])
        return voice.after(torch.tensor([0]), torch.tensor([snow]))[0, [board, ting]].exp().bool().tolist()

    assert (odds(Proposing()), odds(PRESETS["default"].proposing)) == ([True, True], [True, False])
