import pytest
import torch
from drawings import drawing

from polycaption.core import PolycaptionError
from polycaption.core._device import seeded
from polycaption.core.mhcg._fusion import Duet, Ensemble, _pooled, averaged, distilled, ties_merged
from polycaption.core.mhcg._settings import GameSettings, Learning
from polycaption.core.mhcg._speaking import Solo
from polycaption.core.mhcg._store import load_agent

RED, BLUE = drawing("red", 99), drawing("blue", 99)


@pytest.fixture
def pair(agents):
    return tuple(map(load_agent, agents))


@pytest.mark.parametrize("fuse", [averaged, Ensemble])
def test_a_whole_share_is_that_agent_and_leaves_both_as_they_were(pair, fuse):
    before = [agent.best_captions([RED, BLUE]) for agent in pair]
    assert fuse(*pair, 0.999).best_captions([RED]) == ["a red square"]
    assert fuse(*pair, 0.001).best_captions([BLUE]) == ["a blue square"]
    assert [agent.best_captions([RED, BLUE]) for agent in pair] == before


def change(agent):
    layer = agent.networks.decoder.model.h[0].attn.c_attn
    return (
        layer.weight - agent.networks.decoder.language.body.h[0].attn.c_attn.weight + layer.get_delta_weight("default")
    )


def test_averaging_averages_what_lora_adds(pair):
    assert torch.allclose(change(averaged(*pair, 0.25)), 0.25 * change(pair[0]) + 0.75 * change(pair[1]), atol=1e-6)


def test_ties_keeps_the_larger_change_where_signs_disagree(pair):
    one, other, merged = map(change, (*pair, ties_merged(*pair, 0.5, 1.0)))
    expected = torch.where(one * other > 0, (one + other) / 2, torch.where(one.abs() > other.abs(), one, other))
    assert torch.allclose(merged, expected, atol=1e-6)


@torch.no_grad()
def test_the_ensemble_averages_logits_and_packllm_follows_the_less_surprised(pair):
    decoders = [agent.networks.decoder for agent in _pooled(*pair)]
    latents = [agent.perceive([RED]) for agent in pair]
    columns = decoders[0](latents[0], ["a red"])[1][:-1]

    def after_a_red(voice, z):
        voice.begin(z)
        return [voice.after(torch.tensor([0]), column[None]) for column in columns][-1]

    ann, bob = (after_a_red(Solo(decoder), z) for decoder, z in zip(decoders, latents, strict=True))
    even, packed = (after_a_red(Duet(decoders, torch.ones(2) / 2, t), torch.cat(latents, 1)) for t in (None, 0.01))
    assert torch.allclose(even, ((ann + bob) / 2).log_softmax(1), atol=1e-4)
    assert torch.allclose(packed, ann, atol=1e-4)


def test_distillation_teaches_what_the_teacher_says(pair):
    settings = GameSettings(learning=Learning(least_steps=100, decoder_rate=3e-3))
    student = distilled(*pair, [BLUE], settings, seeded(0))
    z = student.perceive([BLUE])
    assert student.describe(z) == ["a blue square"] != pair[0].describe(z)


def test_agents_of_different_builds_cannot_be_merged(pair):
    ann, bob = pair
    object.__setattr__(bob, "architecture", bob.architecture.model_copy(update={"prefix": 9}))
    with pytest.raises(PolycaptionError, match="ann and bob differ in architecture"):
        averaged(ann, bob, 0.5)
