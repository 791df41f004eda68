"""Games other than the default: the image side, the paper's settings, teachers and unlike agents."""

import json

import pytest
import torch
import transformers
from drawings import drawing
from safetensors.torch import load_file, save_file
from tiny_models import make_open_clip

from polycaption.core import Game, Judgement, Learned, PolycaptionError, caption
from polycaption.core._device import seeded
from polycaption.core.mhcg import _agent, _teacher
from polycaption.core.mhcg._learning import learn, learn_to_see
from polycaption.core.mhcg._probvlm import GeneralisedGaussian
from polycaption.core.mhcg._settings import Learning, Replay
from polycaption.core.mhcg._store import load_agent, network_tensors


def parts_changed(before, after):
    old, new = network_tensors(before.networks), network_tensors(after.networks)
    return {name.partition(".")[0] for name in old if not torch.equal(old[name], new[name])}


@pytest.mark.parametrize("learn_images", [False, True])
def test_the_image_side_learns_only_when_asked(photos, agents, learn_images):
    game = Game(photos, agents, learn_images=learn_images)
    lesson = next(event for event in game.play_round() if isinstance(event, Learned))
    image_side = {"image_encoder", "image_decoder"} if learn_images else set()
    assert parts_changed(load_agent(agents[0]), game._now.agents["ann"]) == {"decoder", "text_encoder"} | image_side
    assert (lesson.image_encoder_loss is not None) == learn_images

    event, bob = game.step(), game._now.agents["bob"]
    assert event.log_p_current == pytest.approx(bob.score(bob.perceive([event.image]), [event.current])[0], rel=1e-4)


def test_equations_6_and_7_fit_the_captions_latents_and_replay_holds_them_back(agents):
    ann = load_agent(agents[0])
    observations = ann.observe([drawing("blue", i) for i in range(8)])
    ann, *_ = learn(ann, ann.latents(observations), ["a blue square"] * 8, Learning(), seeded(0))
    z = ann.networks.text_encoder(ann.embed(["a blue square"] * 8)).sample(seeded(5)).detach()
    old_o = ann.observe([drawing(colour, i) for colour in ("red", "green") for i in range(6)])
    old_z = ann.latents(old_o)

    def losses(agent, o, z):
        encoder, decoder = agent.networks.image_encoder, agent.networks.image_decoder
        return torch.stack([encoder(o).loss(z), decoder(z).loss(encoder.standardise(o))])

    def taught(weight):
        settings = Learning(least_steps=40, image_rate=3e-3, encoder_replay=Replay(outputs=weight, captions=weight))
        return learn_to_see(ann, observations, settings, seeded(0))[0]

    assert (losses(taught(0), observations, z) < losses(ann, observations, z)).all()
    assert (losses(taught(5), old_o, old_z) < losses(taught(0), old_o, old_z)).all()


def test_a_latent_is_drawn_with_its_distributions_spread():
    laplace = GeneralisedGaussian(*(torch.full((20000,), value) for value in (3.0, 2.0, 1.0)))
    drawn = laplace.sample(seeded(0))
    assert [drawn.mean(), drawn.var()] == pytest.approx([3, 8], rel=0.05)


def test_the_papers_preset_is_table_2_and_its_dropout_follows_the_seed(photos, agents):
    (start, *one), (_, *other) = (Game(photos, agents, preset="paper").play_round() for _ in range(2))
    learning = start.settings["learning"]
    assert [learning[name] for name in ("epochs", "batch_size", "decoder_rate", "encoder_rate")] == [10, 40, 1e-4, 1e-6]
    assert (learning["dropout"], learning["decoder_replay"]) == (0.1, {"outputs": 0.05, "captions": 0.05})
    assert one == other

    ann = load_agent(agents[0])
    lesson = ann, ann.memory.latents[:4], ann.memory.captions[:4]
    settings = [Learning(noise=0, least_steps=1, epochs=1, dropout=share) for share in (0, 0.9)]
    assert learn(*lesson, settings[0], seeded(0))[1] < learn(*lesson, settings[1], seeded(0))[1]
    with pytest.raises(PolycaptionError, match="unknown preset 'table2'"):
        Game(photos, agents, preset="table2")


def test_a_decoder_keeps_its_share_of_a_rounds_change(agents):
    ann = load_agent(agents[0])
    lesson = ann, ann.memory.latents[:1], ["a blue square"]
    whole, part = (learn(*lesson, Learning(kept=kept), seeded(0))[0] for kept in (1, 0.25))
    before, whole, part = (agent.networks.decoder.mapper[0].weight for agent in (ann, whole, part))
    assert (whole - before).abs().max() > 1e-3
    torch.testing.assert_close(part - before, (whole - before) / 4)


@pytest.mark.parametrize("teacher", ["blip", "hbop"])
def test_a_teacher_only_speaks_and_looks_once(photos, agents, monkeypatch, teacher):
    looks, real = [], _teacher.teachers_captions
    monkeypatch.setattr(_teacher, "teachers_captions", lambda *a: looks.append(a[1]) or real(*a))
    game = Game(photos, agents[:1], teacher=teacher)
    events = game.play_round() + game.play_round()
    assert {(e.speaker, e.listener) for e in events if isinstance(e, Judgement)} == {(teacher, "ann")}
    assert [e.agent for e in events if isinstance(e, Learned)] == ["ann", "ann"]
    assert len(looks) == 4


def test_each_distinct_caption_is_encoded_once_a_game(photos, agents, monkeypatch):
    encoded, real = [], _agent.embed_captions
    monkeypatch.setattr(_agent, "embed_captions", lambda tower, texts: encoded.extend(texts) or real(tower, texts))
    game = Game(photos, agents)
    game.play_round()
    game.play_round()
    assert 3 < len(encoded) == len(set(encoded))


def test_a_users_agent_in_another_script_on_other_models_plays_with_ours(run, workshop, photos, agents, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(workshop / "models/distilgpt2")
    sizes = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=0, initializer_range=0.2, **sizes)
    transformers.set_seed(0)
    for part in (transformers.LlamaForCausalLM(config), tokenizer):
        part.save_pretrained(workshop / "models/llama")
    said = {"red": "красный квадрат на белом", "blue": "青い四角"}
    (own := tmp_path / "own").mkdir()
    for colour, text in said.items():
        for i in range(12):
            drawing(colour, i).save(own / f"{colour}{i}.png")
            (own / f"{colour}{i}.txt").write_text(text, encoding="utf-8-sig")

    models = ["--backbone", make_open_clip(tmp_path / "clip"), "--decoder", "llama"]
    assert run("pretrain", "--images", own, *models, "--epochs", 250, "--out", tmp_path / "mine")[0] == 0
    assert {c: caption(photos / f"{c}.png", agent=tmp_path / "mine", n=1)[0].text for c in said} == said
    game = Game(photos, [agents[0], tmp_path / "mine"], rule="always")
    game.play_round()
    assert game.captions["ann"][str(photos / "blue.png")] == said["blue"]


def test_an_agent_of_format_version_1_opens_whole_and_can_learn_to_see(photos, agents, tmp_path):
    manifest = json.loads((agents[0] / "agent.json").read_text())
    del manifest["memory_heard"], manifest["architecture"]["longest"]
    (old := tmp_path / "old").mkdir()
    (old / "agent.json").write_text(json.dumps(manifest | {"version": 1}))
    tensors = load_file(agents[0] / "weights.safetensors")
    save_file({k: v for k, v in tensors.items() if not k.startswith("image_decoder")}, old / "weights.safetensors")

    assert parts_changed(load_agent(agents[0]), load_agent(old)) == {"image_decoder"}
    assert load_agent(old).memory.captions == load_agent(agents[0]).memory.captions
    assert Game(photos, [old, agents[1]], learn_images=True).play_round()[-3].image_decoder_loss < 10
