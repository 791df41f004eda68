"""Several processes, a cluster on loopback, and the choice of device."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
from drawings import drawing
from safetensors.torch import load_file

from polycaption.core import Game, _cluster, _device
from polycaption.core._backbone import backbone, embed_closely
from polycaption.core._hub import SIGLIP
from polycaption.core.mhcg._run import read_events

BIN = Path(sys.executable).parent


def in_two_processes(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # Without a GPU, --multi_gpu is how accelerate starts several processes on one machine.
    flags = ["--multi_gpu", "--num_processes", 2, "--main_process_ip", "127.0.0.1", "--main_process_port", port]
    command = [BIN / "accelerate", "launch", *flags, "-m", "polycaption.cli", *arguments, "--device", "cpu"]
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_two_processes_train_the_agent_that_one_does(run, workshop, agents, tmp_path):
    train = ["pretrain", "--images", workshop, "--captions", workshop / "ann.json", "--full-text-tower", "--limit", 23]
    run(*train, "--out", tmp_path / "one")
    assert in_two_processes(*train, "--out", tmp_path / "two").count("trained on 23 photos") == 1
    one, two = (load_file(tmp_path / name / "weights.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(one, two, atol=1e-3, rtol=1e-2)


def test_two_processes_play_the_game_that_one_does(photos, agents, tmp_path):
    in_two_processes("play", "--images", photos, "--agents", *agents, "--rounds", 1, "--out", tmp_path / "run")
    one, two = Game(photos, agents).play_round(), read_events(tmp_path / "run/events.jsonl")
    assert [getattr(event, "held", None) for event in one] == [getattr(event, "held", None) for event in two]
    assert two[-2].decoder_loss == pytest.approx(one[-2].decoder_loss, rel=1e-3)


@pytest.fixture
def cluster(models, monkeypatch, tmp_path):
    # With this file, Ray's head does not go looking for a cloud provider's metadata service.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    settings = {"HOME": tmp_path, "RAY_USAGE_STATS_ENABLED": 0, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": 0}
    # At Ray's own low priority, its workers would hardly run beside other tests.
    settings |= {"RAY_worker_niceness": 0, "RAY_DEFAULT_OBJECT_STORE_MEMORY_PROPORTION": 0.05}
    for name, value in settings.items():
        monkeypatch.setenv(name, str(value))
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "num_gpus": 0, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    cluster.add_node(**node)
    yield cluster
    cluster.shutdown()


def test_a_cluster_gives_the_same_captions_and_embeddings_though_a_worker_is_killed(
    cluster, run, agents, tmp_path, monkeypatch
):
    (folder := tmp_path / "many").mkdir()
    for n in range(60):
        drawing((4 * n, 0, 200), n).save(folder / f"{n:02}.png")
    (folder / "bad.jpg").touch()
    caption, out = ["caption", folder, "--method", "paper"], tmp_path / "out.jsonl"
    with subprocess.Popen([BIN / "polycaption", *caption, "--ray", cluster.address, "--out", out]) as driver:
        workers = []
        while not (out.exists() and len(workers) == 2):
            assert driver.poll() is None
            time.sleep(0.05)
            workers = [p for p in psutil.Process().children(recursive=True) if is_worker(p)]
        assert workers[0].ppid() != workers[1].ppid()  # one on each node
        workers[0].kill()
        assert len(out.read_text().splitlines()) < 61
    assert driver.returncode == 1
    assert out.read_text() == run(*caption)[1]
    assert "bad.jpg: the file is empty" in json.loads(out.read_text().splitlines()[-1])["error"]

    (folder / "bad.jpg").unlink()
    photos, model = sorted(folder.iterdir())[:6], backbone(SIGLIP)
    expected, glimpses = model.embed_photos(photos), model.embed_closely(photos[0])[1]
    shutil.rmtree(Path(os.environ["POLYCAPTION_CACHE"]) / "embeddings")
    monkeypatch.setattr(type(model), "encode_photo", None)  # so that only the workers can
    monkeypatch.setattr(type(model), "encode_closely", None)
    play = ["play", "--images", folder, "--limit", 6, "--agents", *agents, "--rounds", 1]
    assert run(*play, "--ray", cluster.address, "--out", tmp_path / "run")[0] == 0
    torch.testing.assert_close(model.embed_photos(photos), expected)
    with _cluster.joining(cluster.address):
        ((_, found),) = embed_closely(SIGLIP, photos[:2])
    torch.testing.assert_close(found[0], glimpses, atol=1e-3, rtol=0)


def test_a_cluster_that_is_not_there_is_named(run, photos):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        assert f"{address}: no Ray cluster answers there" in run("caption", photos, "--ray", address)[2][0]


def is_worker(process):
    try:
        return "MapWorker" in " ".join(process.cmdline())
    except psutil.Error:
        return False


@pytest.mark.parametrize(
    ("cuda", "mps", "expected"), [(True, True, "cuda"), (False, True, "mps"), (False, False, "cpu")]
)
def test_the_best_device_is_chosen_unless_one_is_named(monkeypatch, cuda, mps, expected):
    monkeypatch.delenv("POLYCAPTION_DEVICE", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cuda)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(torch, "empty", lambda size, device: type("Empty", (), {"device": torch.device(device)}))
    assert _device.device().type == expected
    monkeypatch.setenv("POLYCAPTION_DEVICE", "cpu")
    assert _device.device().type == "cpu"


def test_an_unknown_device_is_named(run, photos, monkeypatch):
    monkeypatch.setenv("POLYCAPTION_DEVICE", "cpu")
    assert "the device 'abacus' cannot be used" in run("caption", photos, "--device", "abacus")[2][0]


def test_threads_keep_to_a_containers_quota(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(_device.joblib, "cpu_count", lambda: 3)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    monkeypatch.setattr(torch, "set_num_threads", (chosen := []).append)
    _device._keep_to_quota.__wrapped__()
    assert chosen == [3]
