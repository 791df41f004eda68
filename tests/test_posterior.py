"""With exact posteriors as proposals, the game is a sampler of p(c | z^A, z^B): section 3.1's claim."""

from collections import Counter
from itertools import islice

import pytest
import torch

from polycaption.core import Game
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._settings import Architecture, GameSettings, Proposing

CAPTIONS = ("cat", "dog", "fox")
PRIOR = torch.tensor([0.5, 0.3, 0.2])
LIKELIHOOD = {"a": torch.tensor([0.6, 0.3, 0.3]), "b": torch.tensor([0.1, 0.3, 0.8])}  # p(z | c) of each one's z
PHOTOS, JUDGEMENTS = 1500, 25


class Exact(Agent):
    def observe(self, photos):
        return torch.zeros(len(photos), 1)

    def latents(self, observations):
        return observations

    def describe(self, z, settings):
        return ["cat"] * len(z)

    def propose(self, z, temperatures, settings, generator):
        return [
            CAPTIONS[i] for i in torch.multinomial(PRIOR * LIKELIHOOD[self.name], len(z), True, generator=generator)
        ]

    def score(self, z, captions):
        return LIKELIHOOD[self.name].log()[list(map(CAPTIONS.index, captions))].tolist()


def held_shares(rule):
    architecture = Architecture(image_backbone="", text_backbone="", language_model="", dim=1)
    settings = GameSettings(rule=rule, proposing=Proposing(temperatures=(1.0,) * JUDGEMENTS), pointing=False)
    game = Game._between(range(PHOTOS), [Exact(name, architecture, None, None) for name in "ab"], settings)
    list(islice(game.events(), 1 + 2 * PHOTOS * JUDGEMENTS))
    return {name: [Counter(held.values())[c] / PHOTOS for c in CAPTIONS] for name, held in game.captions.items()}


def shares(weights):
    return pytest.approx((weights / weights.sum()).tolist(), abs=0.035)


JOINT = shares(PRIOR * LIKELIHOOD["a"] * LIKELIHOOD["b"])


def test_both_agents_reach_the_joint_posterior():
    assert held_shares("mh") == {"a": JOINT, "b": JOINT}


def test_always_accepting_reaches_only_the_speakers_posterior():
    held = held_shares("always")
    assert held == {"a": shares(PRIOR * LIKELIHOOD["b"]), "b": shares(PRIOR * LIKELIHOOD["a"])}
    assert JOINT not in held.values()
