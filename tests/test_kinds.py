import dataclasses
import json
from types import SimpleNamespace

import pytest
import torch

from polycaption.cli import main
from polycaption.core import Game
from polycaption.core.mhcg._agent import Memory
from polycaption.core.mhcg._kinds import kinds_of
from polycaption.core.mhcg._settings import PRESETS, Proposing
from polycaption.core.mhcg._store import load_agent

COMMON = ["a", "is", "on", "it"]
KINDS = [["cat", "dog", "zebra"], ["sleeping", "eating", "grazing"], ["top", "grass", "snow"], ["now", "too", "again"]]
WORDS = ["", *COMMON, *(word for kind in KINDS for word in kind), "ze"]
OWN = ["a cat is sleeping on top", "a dog is eating on grass", "it now is it", "it too is it"]


def kinds(captions, own):
    """By word. Each is a token, whose embedding is its kind's and a little of its own."""
    shared = torch.tensor([[word in kind for kind in KINDS] for word in WORDS]).float()
    decoder = SimpleNamespace(
        vocabulary=torch.arange(len(WORDS)),
        token_ids=lambda word: [WORDS.index(word) if word in WORDS else -1],
        language=SimpleNamespace(say=torch.cat([shared, 0.3 * torch.eye(len(WORDS))], 1)),
    )
    found = kinds_of(captions, own, decoder, torch.arange(len(WORDS)) > len(COMMON))
    return {word: row.nonzero().flatten().tolist() for word, row in zip(WORDS, found, strict=True)}


def test_a_heard_word_joins_its_like_however_badly_it_was_used():
    found = kinds([*OWN, "a grazing is zebra on again", "a snow is okapi"], len(OWN))
    assert all(found[a] == found[b] == found[c] for a, b, c in KINDS)
    assert sorted(found[word] for word in ("cat", "eating", "top", "now", "ze")) == [[0], [1], [2], [3], [4]]
    assert not any(found[word] for word in COMMON)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("captions", "own"), [([], 0), (["a cat"], 0), (["a cat"], 1), (["a cat", "a dog"], 2)])
def test_words_that_nothing_tells_apart_are_of_one_kind(captions, own):
    found = kinds([*captions, "a dog"], own)
    assert len(found["dog"]) == 1
    assert found["cat"] == found["dog"]


def test_a_game_speaks_with_kinds_and_records_that_but_a_best_caption_does_not(photos, agents, tmp_path):
    for preset in ("default", "fluent"):
        agent = next(iter(Game(photos, agents)._now.agents.values()))
        assert agent.voice(PRESETS[preset].proposing)._kinds is not None
        assert PRESETS[preset].proposing.after_game == Proposing()
        assert agent.voice(Proposing())._kinds is None
        flags = ["--images", photos, "--agents", *agents, "--rounds", 1, "--preset", preset, "--out", tmp_path / preset]
        assert main(["play", *map(str, flags)]) == 0
        start = json.loads((tmp_path / preset / "events.jsonl").read_text().splitlines()[0])
        for aid in ("grammar", "spelling", "restraint"):
            assert start["settings"]["proposing"][aid] is True


@pytest.mark.parametrize(
    "captions",
    [
        ["red"],
        ["a red square"] * 3,
        ["красный квадрат", "синий круг"],
        ["赤い四角", "青い丸"],
        ["!!", "?"],
        ["1 2", "3"],
    ],
)
def test_an_agent_can_play_with_however_few_or_odd_captions(agents, captions):
    ann = load_agent(agents[0])
    ann.networks.decoder.add_words(captions)
    ann = dataclasses.replace(ann, memory=Memory(ann.memory.latents[: len(captions)], tuple(captions)))
    with torch.no_grad():
        scores = ann.voice(PRESETS["default"].proposing).begin(ann.memory.latents)
    assert scores.exp().sum(1).tolist() == pytest.approx([1] * len(captions))
