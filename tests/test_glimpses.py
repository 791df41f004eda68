import pytest
import torch
from drawings import drawing
from PIL import Image

from polycaption.core import _backbone
from polycaption.core._backbone import backbone, embed_closely
from polycaption.core._hub import SIGLIP
from polycaption.core._photos import read_photo
from polycaption.core._samples import sample_photos
from polycaption.core._siglip import windows
from polycaption.core.mhcg._fusion import Ensemble
from polycaption.core.mhcg._settings import Proposing
from polycaption.core.mhcg._store import load_agent


@pytest.mark.parametrize(("side", "count", "size"), [(4, 16, 1), (14, 49, 2), (16, 49, 4), (27, 49, 9)])
def test_windows_are_squares_that_cover_any_grid(side, count, size):
    places = torch.cartesian_prod(torch.arange(side), torch.arange(side))
    found = windows(places)
    assert found.shape == (count, size * size, 2)
    assert (found.amax(1) - found.amin(1) == size - 1).all()
    assert torch.equal(found.flatten(0, 1).unique(dim=0), places)


def test_a_photo_is_encoded_once_for_both_and_the_cache_changes_nothing(models, monkeypatch, tmp_path):
    monkeypatch.setenv("POLYCAPTION_CACHE", str(tmp_path))
    model, photo = backbone(SIGLIP), drawing("red", 5)
    expected = model.encode_photo(model.reduced(photo))
    whole, glimpses = model.embed_closely(photo)
    monkeypatch.setattr(type(model), "patches", None)
    assert torch.equal(whole, expected)
    assert torch.equal(model.embed_photos([photo])[0], expected)
    assert torch.equal(model.embed_closely(photo)[1], glimpses)
    assert len(glimpses.unique(dim=0)) == 16


def test_a_photo_that_was_cached_without_glimpses_gets_them(models, monkeypatch, tmp_path):
    monkeypatch.setenv("POLYCAPTION_CACHE", str(tmp_path))
    expected = backbone(SIGLIP).embed_photos([photo := drawing("red", 5)])
    ((whole, glimpses),) = embed_closely(SIGLIP, [photo])
    assert torch.equal(whole, expected)
    assert glimpses.shape == (1, 16, 32)


def test_best_captions_do_not_depend_on_the_chunks(agents, monkeypatch):
    ann, bob = map(load_agent, agents)
    photos = [drawing(colour, 99) for colour in ("red", "green", "green", "blue", "red")]
    captioners = ann, Ensemble(ann, bob)
    together = [captioner.best_captions(photos) for captioner in captioners]
    monkeypatch.setattr(_backbone, "_CHUNK", 2)
    assert [captioner.best_captions(photos) for captioner in captioners] == together
    assert together[0][:3] == ["a red square", "a green square", "a green square"]


def test_glimpses_that_count_for_nothing_are_not_made(agents, monkeypatch, tmp_path):
    monkeypatch.setenv("POLYCAPTION_CACHE", str(tmp_path))
    monkeypatch.setattr(type(backbone(SIGLIP)), "encode_closely", None)
    ann, bob = map(load_agent, agents)
    photos, settings = [drawing(colour, 99) for colour in ("red", "green")], Proposing(glimpses=0)
    for captioner in (ann, Ensemble(ann, bob)):
        assert captioner.best_captions(photos, settings) == ["a red square", "a green square"]


@pytest.mark.real
def test_a_small_thing_in_a_corner_gains_from_glimpses():
    samples = {name: read_photo(sample_photos()[name]) for name in ("motorcycle", "cat")}
    photo = samples["motorcycle"].resize((448, 448))
    photo.paste(samples["cat"].resize((80, 64), Image.Resampling.LANCZOS), (0, 384))
    agent = load_agent("coco-all")
    ((_, seen),) = agent.look_closely([photo])
    cat = agent.networks.decoder.vocabulary.tolist().index(*agent.networks.decoder.token_ids("cat"))
    with torch.no_grad():
        without, closely = (agent.voice(Proposing(), glimpsed=g).begin(seen.latents)[0, cat] for g in (None, seen))
    assert closely > without + 1
