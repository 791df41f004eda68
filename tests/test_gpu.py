"""A GPU gives what the CPU gives, and what one stored the other opens.

Without CUDA a stand-in takes its place, which finds tensors on the wrong device but no difference in arithmetic.
"""

import dataclasses
import json
from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
from conftest import contents
from safetensors.torch import load_file
from stand_in_gpu import DEVICE, StandIn
from tiny_models import make_open_clip

from polycaption.core import Game, _hub, caption, explain, sample_photos
from polycaption.core._backbone import backbone
from polycaption.core._device import seeded
from polycaption.core._hub import SIGLIP
from polycaption.core._methods import METHODS
from polycaption.core._photos import find_photos
from polycaption.core._progress import reporting
from polycaption.core.hbop._blip import Blip
from polycaption.core.hbop._scene import forget_scenes, scene_of
from polycaption.core.metrics._integrity import judge
from polycaption.core.metrics._reference_free import blip_likelihoods
from polycaption.core.mhcg._fusion import Ensemble, averaged, distilled, ties_merged
from polycaption.core.mhcg._run import read_events, record
from polycaption.core.mhcg._settings import GameSettings
from polycaption.core.mhcg._store import load_agent

CUDA = torch.cuda.is_available()
only_cuda = pytest.mark.skipif(not CUDA, reason="needs a CUDA GPU")


@pytest.fixture
def on(monkeypatch, tmp_path):
    @contextmanager
    def use(where):
        stand_in = StandIn() if where == "gpu" and not CUDA else None

        def work_done():
            return stand_in.calls if stand_in else torch.cuda.memory_stats().get("allocation.all.allocated", 0)

        with monkeypatch.context() as patch, stand_in or nullcontext():
            patch.setenv("POLYCAPTION_DEVICE", "cpu" if where == "cpu" else "cuda" if CUDA else str(DEVICE))
            patch.setenv("POLYCAPTION_CACHE", str(tmp_path / f"cache-{where}"))
            before = work_done()
            yield
            assert (work_done() > before + 20) == (where == "gpu")

    return use


@pytest.fixture
def both(on):
    """What some work gives on the CPU, and on the GPU."""

    def results(work):
        with on("cpu"):
            expected = work()
        with on("gpu"):
            return expected, work()

    return results


@pytest.fixture
def photo():
    return sample_photos()["cat"]


@pytest.mark.parametrize(
    "options",
    [
        *({"method": method} for method in METHODS),
        {"every_region": True},
        {"every_region": True, "method": "paper"},
        {"box": (20, 30, 200, 180), "n": 2},
    ],
    ids=str,
)
def test_captions(both, photo, options):
    cpu, gpu = both(lambda: caption(photo, **options))
    assert [(c.text, c.level, c.box, c.flag) for c in gpu] == [(c.text, c.level, c.box, c.flag) for c in cpu]
    assert [c.support for c in gpu] == pytest.approx([c.support for c in cpu], abs=0.11)


def test_heat_maps(both, photo):
    np.testing.assert_allclose(*both(lambda: explain(photo, "a red cat", word="cat")), atol=1e-3)


def test_the_region_under_a_click(both, photo):
    cpu, gpu = both(lambda: scene_of(photo).region_at(0.4, 0.6).box)
    assert gpu == pytest.approx(cpu, abs=0.01)


@pytest.mark.parametrize("open_clip", [False, True])
def test_embeddings(both, photo, tmp_path, open_clip):
    name = make_open_clip(tmp_path / "clip") if open_clip else SIGLIP
    results = both(lambda: (backbone(name).embed_photos([photo]), backbone(name).embed_texts(["a red cat"])))
    torch.testing.assert_close(*results, atol=1e-4, rtol=0)


def test_judges_of_captions(both, photo, workshop):
    texts, name = ["a red cat", "the dog on a square"], str(workshop / "models/judge")
    np.testing.assert_allclose(*both(lambda: [blip_likelihoods(photo, texts), judge(name).rate(texts)]), rtol=1e-3)


def test_pretraining(both, run, workshop, agents, tmp_path):
    folders = iter("ab")

    def weights():
        out = tmp_path / next(folders)
        run("pretrain", "--images", workshop, "--captions", workshop / "ann.json", "--full-text-tower", "--out", out)
        return load_file(out / "weights.safetensors")

    torch.testing.assert_close(*both(weights), atol=2e-3, rtol=1e-2)


def assert_same_events(found, expected):
    for one, other in zip(map(dataclasses.asdict, found), map(dataclasses.asdict, expected), strict=True):
        for name in ("type", "captions", "proposal", "current", "u", "accepted"):
            assert one.get(name) == other.get(name)
        for name in ("log_p_proposal", "decoder_loss", "encoder_loss", "image_encoder_loss"):
            assert (one.get(name) or 0) == pytest.approx(other.get(name) or 0, rel=1e-2, abs=1e-2)


@pytest.mark.parametrize(
    "options",
    [
        {"preset": "fluent", "learn_images": True},
        {"preset": "paper"},
        pytest.param({"teacher": "hbop"}, marks=only_cuda),
    ],
    ids=str,
)
def test_games(both, photos, agents, options):
    def two_rounds():
        game = Game(photos, agents, **options)
        return game.play_round() + game.play_round()

    assert_same_events(*both(two_rounds))


def test_pointing(both, photos, pointers, tmp_path):
    folders = iter([tmp_path / "first", tmp_path / "second"])

    def names():
        (game := Game(photos, pointers, rule="always")).play_round()
        game.save_agents(out := next(folders))
        bob = load_agent(out / "bob")
        return bob.names.counts, bob.lexicon.sightings.cpu().tolist()

    (counts, sightings), (gpu_counts, gpu_sightings) = both(names)
    assert gpu_counts == counts
    np.testing.assert_allclose(gpu_sightings, sightings, atol=0.02)


def test_a_listeners_reasons(both, photos, agents):
    def reasons():
        (game := Game(photos, agents)).step()
        ann = game._listeners()["ann"]
        return ann.plane(0, "a red square", "a blue square").log_ratio, dict(ann.worth_of_words(0, "a red square"))

    (plane, worth), (gpu_plane, gpu_worth) = both(reasons)
    np.testing.assert_allclose(gpu_plane, plane, rtol=1e-2, atol=0.05)
    assert gpu_worth == pytest.approx(worth, rel=1e-2, abs=0.05)


def test_fusing_without_a_game(both, photos, agents):
    def captions():
        pair, files = list(map(load_agent, agents)), find_photos([photos])
        fused = [averaged(*pair, 0.7), ties_merged(*pair, 0.7, 0.7), Ensemble(*pair), Ensemble(*pair, temperature=0.3)]
        return [one.best_captions(files) for one in (*fused, distilled(*pair, files, GameSettings(), seeded(0)))]

    cpu, gpu = both(captions)
    assert gpu == cpu


@pytest.mark.parametrize(
    ("first", "second"), [pytest.param("gpu", "gpu", marks=only_cuda), ("gpu", "cpu"), ("cpu", "gpu")]
)
def test_a_run_goes_on_on_either_device(on, run, photos, agents, tmp_path, first, second):
    def stop(task, done, total):
        if task.startswith("Round 2"):
            raise KeyboardInterrupt

    with on(first):
        list(record(Game(photos, agents), 2, whole := tmp_path / "whole"))
        with reporting(stop), pytest.raises(KeyboardInterrupt):
            list(record(Game(photos, agents), 2, broken := tmp_path / "broken"))
    with on(second):
        list(record(Game(photos, agents), 2, broken, resume=True))
        printed = run("caption", photos / "red.png", "--agent", whole / "agents/ann", "-n", 1)[1]
    assert "red" in json.loads(printed)["captions"][0]["text"]
    assert_same_events(read_events(broken / "events.jsonl"), read_events(whole / "events.jsonl"))
    assert first != second or contents(broken) == contents(whole)


@pytest.mark.parametrize("step", ["__init__", "embed"])
def test_a_full_gpu_is_named_with_the_way_out(run, photos, monkeypatch, step):
    def too_much(*_):
        if CUDA:
            torch.empty(2**50, device="cuda")
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB.")

    monkeypatch.setattr(_hub, "_loaded", {})
    monkeypatch.setattr(Blip, step, too_much)
    forget_scenes()
    status, _, (line,) = run("caption", photos, "--method", "greedy")
    assert (status, "the GPU is out of memory" in line, "--device cpu" in line) == (1, True, True)
