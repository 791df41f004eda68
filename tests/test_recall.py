import dataclasses

import pytest
import torch
from transformers.pytorch_utils import Conv1D

from polycaption.core.mhcg import _precision
from polycaption.core.mhcg._agent import Memory
from polycaption.core.mhcg._settings import UNAIDED, Proposing
from polycaption.core.mhcg._speaking import sample
from polycaption.core.mhcg._store import load_agent

STRONG = Proposing(guidance=0, recall=10)


@pytest.fixture
def ann(agents):
    agent = load_agent(agents[0])
    agent.networks.decoder.add_words(["the dog and cat", "a cat on the shirt"])
    return agent


def greedy(agent, z, settings):
    return sample(agent.voice(settings), z, [0.0] * len(z), torch.zeros(len(z), 30), settings)


def test_what_is_held_of_similar_photos_is_said_but_not_proposed(ann):
    z = torch.eye(2, 32) * 5
    holding = dataclasses.replace(ann, held=Memory(z, ("the dog and cat", "a cat on the shirt")))
    assert greedy(holding, z + 0.2, STRONG) == ["the dog and cat", "a cat on the shirt"]
    assert holding.propose(z + 0.2, [0.0, 0.0], STRONG, torch.Generator()) == greedy(ann, z + 0.2, UNAIDED)
    assert greedy(holding, z + 0.2, UNAIDED) == greedy(ann, z + 0.2, UNAIDED) != greedy(holding, z + 0.2, STRONG)


def test_photos_that_are_unlike_it_have_no_say(ann):
    z = torch.eye(2, 32) * 5
    holding = dataclasses.replace(ann, held=Memory(z, ("the dog and cat", "a cat on the shirt")))
    assert greedy(holding, -z, STRONG) == greedy(ann, -z, UNAIDED)


def test_an_agent_that_never_played_recalls_nothing(ann):
    z = torch.randn(8, 32, generator=torch.Generator().manual_seed(0))
    assert greedy(ann, z, STRONG) == greedy(ann, z, UNAIDED)


@pytest.mark.parametrize("make", [lambda: torch.nn.Linear(512, 512), lambda: Conv1D(512, 512)])
def test_bfloat16_products_are_close_to_float32s(monkeypatch, make):
    monkeypatch.setattr(_precision, "has_bfloat16", lambda device: True)
    layer, x = make().requires_grad_(False), torch.randn(3, 512, generator=torch.Generator().manual_seed(0))
    exact = layer(x)
    _precision.quicken(layer)
    assert layer.weight.dtype == torch.bfloat16
    torch.testing.assert_close(layer(x), exact, atol=0.03, rtol=0)
