import json
import shutil

import pytest
import torch
from drawings import drawing

from polycaption.core import PolycaptionError
from polycaption.core._device import seeded
from polycaption.core._hub import MINILM, SIGLIP, model_folder
from polycaption.core._siglip import Siglip, siglip
from polycaption.core.mhcg._learning import learn
from polycaption.core.mhcg._settings import Learning, Proposing, Replay
from polycaption.core.mhcg._speaking import Solo, sample
from polycaption.core.mhcg._store import load_agent, save_agent
from polycaption.core.mhcg._text_tower import distil


def sees(agent, *colours):
    return agent.perceive([drawing(colour, 99) for colour in colours])


def weights(agent):
    return {name: tensor.clone() for name, tensor in agent.networks.state_dict().items()}


def changed(before, after):
    return {name for name in before if not torch.equal(before[name], after[name])}


def test_a_pretrained_agent_names_what_it_was_taught_and_stops(agents):
    ann = load_agent(agents[0])
    assert ann.describe(sees(ann, "red", "green")) == ["a red square", "a green square"]


def test_it_finds_the_true_caption_more_likely(agents):
    ann = load_agent(agents[0])
    right, wrong = ann.score(sees(ann, "red", "red"), ["a red square", "a green square"])
    assert right > wrong


def test_a_proposal_is_a_sample(agents):
    ann = load_agent(agents[0])
    z = sees(ann, "red").expand(20, -1)
    first, again, other = (ann.propose(z, [5.0] * 20, Proposing(), seeded(seed)) for seed in (1, 1, 2))
    assert len(set(first)) > 3
    assert first == again != other


def test_cached_batched_decoding_follows_the_training_forward_pass(agents):
    decoder = load_agent(agents[0]).networks.decoder
    z = 30 * torch.randn(12, 32, generator=seeded(0))
    decoder.add_words(["the cat and the dog on a picture of t shirts"])
    decoder.mapper[2].weight.data.normal_(0, 0.5, generator=seeded(0))  # so that captions differ in length
    plainly = Proposing(top_p=1, repetition_penalty=1)
    captions = sample(Solo(decoder), z, [0.0] * 12, torch.zeros(12, 30), plainly)
    alone = [sample(Solo(decoder), row[None], [0.0], torch.zeros(1, 30), plainly)[0] for row in z]
    assert captions == alone
    assert len({len(caption.split()) for caption in captions}) > 1
    for row, caption in zip(z, captions, strict=True):
        logits, columns = decoder(row[None], [caption])
        assert logits.argmax(1)[1:-1].tolist() == columns[1:-1].tolist()


def test_samples_that_share_a_latent_are_those_that_each_would_be_alone(agents):
    ann, u = load_agent(agents[0]), torch.rand(24, 30, generator=seeded(0))
    z = sees(ann, "red", "blue", "green").repeat(8, 1)
    together = sample(ann.voice(Proposing()), z, [4.0] * 24, u, Proposing())
    assert together == [sample(ann.voice(Proposing()), z[[i]], [4.0], u[[i]], Proposing())[0] for i in range(24)]
    assert len(set(together)) > 3


def test_the_best_caption_is_no_worse_than_the_greedy_one_whatever_is_beside_it(agents):
    ann, z = load_agent(agents[0]), 3 * torch.randn(40, 32, generator=seeded(0))
    best, greedy = ann.describe(z), ann.propose(z, [0.0] * 40, Proposing(), seeded(0))
    assert best != greedy
    assert all(a >= b - 0.01 for a, b in zip(ann.score(z, best), ann.score(z, greedy), strict=True))
    assert ann.describe(z.flip(0)) == best[::-1]


def test_learning_adds_a_word_and_changes_only_the_learners_text_side(agents):
    ann, bob = map(load_agent, agents)
    before, z = (weights(ann), weights(bob)), sees(ann, "blue")
    learned, *_ = learn(ann, z, ["a blue square"], Learning(least_steps=80, decoder_rate=3e-3), seeded(0))

    assert learned.describe(sees(ann, "blue", "red", "green")) == ["a blue square", "a red square", "a green square"]
    assert learned.score(z, ["a blue square"]) > ann.score(z, ["a blue square"])
    assert not changed(before[0], weights(ann))
    assert not changed(before[1], weights(bob))
    moved = changed(before[0], weights(learned))
    assert all("lora_" in name or name.startswith(("decoder.mapper", "decoder.vocab", "text_enc")) for name in moved)
    assert all(any(part in name for name in moved) for part in ("lora_", "mapper", "text_encoder"))


@pytest.mark.parametrize("replay", [Replay(outputs=1, captions=0), Replay(outputs=0, captions=1)])
def test_each_replay_term_holds_back_forgetting(agents, replay):
    ann = load_agent(agents[0])

    def forgetting(weights):
        settings = Learning(least_steps=40, decoder_rate=3e-3, encoder_rate=3e-3)
        settings = settings.model_copy(update={"decoder_replay": weights, "encoder_replay": weights})
        learned, *_ = learn(ann, sees(ann, "blue"), ["a blue square"], settings, seeded(0))
        old = ann.memory.latents, ann.memory.captions
        return learned.networks.decoder.loss(*old).item(), -sum(learned.score(*old))

    kept, lost = forgetting(replay), forgetting(Replay(outputs=0, captions=0))
    assert kept[0] < lost[0]
    assert kept[1] < lost[1]


def test_a_saved_agent_opens_as_it_was(agents, tmp_path):
    ann = load_agent(agents[0])
    save_agent(ann, tmp_path / "copy")
    copy = load_agent(tmp_path / "copy")
    assert not changed(weights(ann), weights(copy))
    assert (copy.name, copy.history, copy.memory.captions) == ("copy", ann.history, ann.memory.captions)
    assert torch.equal(copy.memory.latents, ann.memory.latents)
    with pytest.raises(PolycaptionError, match="already exists"):
        save_agent(ann, tmp_path / "copy")


def edit(**changes):
    def apply(folder):
        path = folder / "agent.json"
        path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))

    return apply


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (edit(version=4), r"agent\.json: has format version 4; upgrade"),
        (edit(format="other"), r"agent\.json: not an agent \(format"),
        (edit(memory_captions=["one"]), r"weights\.safetensors: does not belong"),
        (lambda folder: (folder / "agent.json").write_text("{"), r"agent\.json: not valid JSON"),
        (lambda folder: (folder / "weights.safetensors").write_bytes(b"12"), r"weights\.safetensors: cannot be read"),
        (lambda folder: (folder / "weights.safetensors").unlink(), r"weights\.safetensors: cannot be read"),
    ],
)
def test_a_damaged_agent_gets_a_message(agents, tmp_path, damage, message):
    damage(shutil.copytree(agents[0], tmp_path / "ann"))
    with pytest.raises(PolycaptionError, match=message):
        load_agent(tmp_path / "ann")


def test_a_photo_goes_through_the_backbone_once(tmp_path):
    drawing("purple").save(tmp_path / "a.png")
    first = siglip(SIGLIP).embed_photos([tmp_path / "a.png"])
    fresh, calls = Siglip(model_folder(SIGLIP)), []
    fresh._model.vision_model.encoder.register_forward_hook(lambda *_: calls.append(1))
    both = fresh.embed_photos([drawing("purple"), drawing("orange")])
    assert len(calls) == 1
    assert torch.equal(both[0], first[0])
    assert not torch.allclose(both[1], first[0])


def test_the_distilled_tower_learns_the_backbones_embeddings(tmp_path):
    texts = [f"a {colour} {thing}" for colour in ("red", "blue", "green") for thing in ("cat", "dog", "square")]
    tower = distil(texts, model_folder(MINILM), tmp_path / "tower.safetensors", epochs=200, seed=0)
    nearest = (tower.embed_texts(texts) @ siglip(SIGLIP).embed_texts(texts).T).argmax(1)
    assert nearest.tolist() == list(range(len(texts)))
