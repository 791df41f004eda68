import numpy as np
import pytest
import torch
from drawings import drawing

from polycaption.core import PolycaptionError, _linear, explain
from polycaption.core._device import seeded
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._heat import relevance, span_of, without_sinks
from polycaption.core.hbop._views import dimmed, either, everything, zero_padded
from polycaption.core.hbop._writing import Request, Sampling, write, write_rows
from polycaption.core.metrics._pointing import points_at

PATCHES = torch.arange(64) % 5 == 0


@pytest.fixture
def model():
    return blip()


@pytest.fixture
def encoded(model):
    return model.remember(model.embed(drawing("red")))


@pytest.mark.parametrize("side", [None, 32])
def test_embeddings_are_transformers(model, side):
    pixels = model.pixels(drawing("red"), side)
    theirs = model.model.vision_model(pixel_values=pixels, interpolate_pos_encoding=bool(side)).last_hidden_state[0]
    torch.testing.assert_close(model.embed(drawing("red"), side), theirs, atol=1e-4, rtol=1e-4)


def test_a_row_goes_on_from_its_opening_as_from_a_prompt_and_stops_at_its_limit(model, encoded):
    view, chooser = everything(8), Sampling(min_length=20)
    requests = [
        Request(view, "a picture of a red", 0.0),
        Request(view, "a picture of", 0.0, opening="a red", most=5),
        Request(view, "a picture of", 0.0),
    ]
    prompted, opened, _ = write_rows(model, encoded, requests, chooser, seeded(0))
    assert opened.written == model.token_ids("a red") + prompted.written[:3]


@pytest.mark.parametrize("packed", [False, _linear._HAS_ONEDNN])
def test_logits_are_transformers_for_the_whole_photo_and_for_padded_patches(model, encoded, monkeypatch, packed):
    monkeypatch.setattr(_linear, "_HAS_ONEDNN", packed)
    ids = torch.tensor([model.prompt_ids("a picture of a red square")] * 2)
    hidden, _ = model.decode(ids, encoded, torch.stack([everything(8), zero_padded(PATCHES, 40)]))
    padded = torch.cat([encoded.embeddings[1:][PATCHES], torch.zeros(40 - 13, 32)])
    for ours, shown in zip(model.logits(hidden), (encoded.embeddings, padded), strict=True):
        theirs = model.model.text_decoder(input_ids=ids[:1], encoder_hidden_states=shown[None]).logits[0]
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    assert not torch.allclose(hidden[0], hidden[1], atol=1e-2)


def test_a_batch_with_mixed_prompts_gives_what_generate_gives(model, encoded):
    prompts = ["a", "a picture of", "the red cat with the dog on a"]
    ours = write(model, encoded, [Request(everything(8), prompt, 0.0) for prompt in prompts], Sampling(), seeded(0))
    for prompt, text in zip(prompts, ours, strict=True):
        ids = torch.tensor([[*model.prompt_ids(prompt), model.end]])
        theirs = model.model.generate(model.pixels(drawing("red")), ids, min_length=10, max_length=20)
        assert text == model.text_of(theirs[0, ids.shape[1] - 1 :].tolist())


def test_hidden_patches_cannot_change_a_caption(model, encoded):
    def captions(replaced):
        embeddings = encoded.embeddings.clone()
        embeddings[replaced] = 9 * torch.randn(int(replaced.sum()), 32, generator=seeded(1))
        requests = [Request(zero_padded(PATCHES, 20), "a")] * 8
        return write(model, model.remember(embeddings), requests, Sampling(), seeded(0))

    shown = torch.cat([torch.tensor([False]), PATCHES])
    assert captions(~shown) == captions(shown & ~shown) != captions(shown)


def test_a_view_of_one_encoding_beside_another_is_that_encoding_alone(model, encoded):
    other, ids = model.remember(model.embed(drawing("blue"), 32)), torch.tensor([model.prompt_ids("a red")])
    near, far = dimmed(PATCHES, 3), everything(4)
    views = torch.stack([either(near, after=len(far)), either(far, before=len(near))])
    expected = torch.cat([model.decode(ids, encoded, near[None])[0], model.decode(ids, other, far[None])[0]])
    torch.testing.assert_close(model.decode(ids.expand(2, -1), encoded.beside(other), views)[0], expected)


def test_rows_that_share_lanes_are_guided_as_each_would_be_alone(model, encoded):
    def alone(request):
        ids, start = model.prompt_ids(request.prompt), len(model.prompt_ids(request.prompt))
        while len(ids) < 12:
            views = [request.view, *(view for view, _ in request.guides)]
            own, *away = model.logits(model.decode(torch.tensor([ids] * len(views)), encoded, torch.stack(views))[0])[
                :, -1
            ]
            scores = (2 * own - away[0]).masked_fill(own < own.max() - 3, -torch.inf) if away else own
            scores[model.end] = -torch.inf
            ids.append(int(scores.argmax()))
        return model.text_of(ids[start:])

    whole, dim = everything(8), dimmed(torch.arange(64) > 55, 9)
    requests = [
        Request(whole, "a", 0.0),
        Request(dim, "a", 0.0),
        Request(dim, "a", 0.0, ((whole, -1.0),)),
        Request(dim, "a picture of", 0.0, ((whole, -1.0),), then=(2, whole)),
    ]
    sampling = Sampling(min_length=12, max_length=12)
    *together, widened = write(model, encoded, requests, sampling, seeded(0))
    assert together == [alone(request) for request in requests[:3]]
    assert len(set(together)) == 3
    assert [widened] == write(model, encoded, requests[3:], sampling, seeded(0)) != [alone(requests[3])]


def test_words_are_joined_again(model):
    assert model.text_of(model.token_ids("the dog's t-shirt.")) == "the dog's t-shirt"


def test_relevance_is_attention_times_its_positive_gradient(model, encoded):
    maps, hooks = [], []
    for layer in model.model.text_decoder.bert.encoder.layer:
        hooks.append(layer.crossattention.self.dropout.register_forward_hook(lambda _, __, out: maps.append(out)))
    ids = torch.tensor([model.prompt_ids("a picture of a red square")])
    embeddings = encoded.embeddings[None].clone().requires_grad_()
    logits = model.model.text_decoder(input_ids=ids, encoder_hidden_states=embeddings).logits
    for hook in hooks:
        hook.remove()
    gradients = torch.autograd.grad(logits[0, -2].log_softmax(0)[model.token_ids("square")[0]], maps)
    expected = torch.cat(maps)[:, :, -1] * torch.cat(gradients)[:, :, -2].clamp(min=0)
    ours = relevance(encoded, "a red square on a cat", span_of("a red square on a cat", "square"))
    torch.testing.assert_close(ours[..., :-1], expected.detach(), atol=1e-6, rtol=1e-3)


def test_a_sink_patch_cannot_be_the_peak():
    heat, norms = np.zeros((8, 8)), np.full((8, 8), 26.0)
    heat[1, 1], norms[1, 1], heat[4, 5] = 100, 1, 1
    assert points_at(without_sinks(heat, norms), (5 / 8, 4 / 8, 6 / 8, 5 / 8))
    assert not points_at(heat, (5 / 8, 4 / 8, 6 / 8, 5 / 8))


@pytest.mark.parametrize(("mode", "colour"), [(torch.no_grad, "teal"), (torch.inference_mode, "navy")])
def test_heat_maps_work_where_the_caller_has_gradients_off(mode, colour):
    with mode():
        heat = explain(drawing(colour), "A red square", word="RED")
    assert (heat.shape, heat.max()) == ((8, 8), 1)
    assert heat.min() >= 0
    assert not np.allclose(heat, explain(drawing(colour), "A red square", word="square"))


@pytest.mark.parametrize(
    ("text", "word", "message"),
    [(" ", None, "no words"), ("a category", "cat", "'cat' is not in"), ("cat " * 200, None, "the most is 100")],
)
def test_text_that_cannot_be_explained(text, word, message):
    with pytest.raises(PolycaptionError, match=message):
        explain(drawing("red"), text, word=word)
