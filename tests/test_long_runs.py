"""Whenever a command dies or the disk fills, --resume gives what an unbroken run gives."""

import gc
import itertools
import os
import resource
import signal
from contextlib import contextmanager, suppress

import pytest
import torch
from conftest import contents
from drawings import drawing

from polycaption.cli import _terminal, main
from polycaption.core import _files
from polycaption.core.hbop import _scene
from polycaption.core.mhcg import _checkpoint


@pytest.fixture(params=["caption", "csv", "pretrain", "play", "experiment"])
def command(request, photos, agents, workshop, monkeypatch):
    """Its arguments, for a folder to write in."""
    monkeypatch.setattr(_checkpoint, "_EVERY", 0)
    (photos / "gold.csv").write_text("image,caption\n" + "red.png,a red square\nblue.png,a blue square\n" * 5)
    caption, data = ["caption", photos, "--method", "nucleus"], ["--images", photos, "--captions", photos / "gold.csv"]
    arguments, name = {
        "caption": (caption, "a.jsonl"),
        "csv": (caption, "a.csv"),
        "pretrain": (["pretrain", *data, "--full-text-tower"], "agent"),
        "play": (["play", "--images", photos, "--agents", *agents], "run"),
        "experiment": (["experiment", "hbop", *data, "--methods", "nucleus"], "results"),
    }[request.param]
    return lambda folder: [*arguments, "--out", folder / name]


class Killed(BaseException):
    pass


@contextmanager
def killed_at(moment, monkeypatch):
    """At that write, with no cleaning up after it, and half of an added line written."""
    writes, replace, open_ = itertools.count(), os.replace, _files.Path.open

    def replacing(source, target):
        if "embeddings" not in str(target) and next(writes) == moment:
            patch.setattr(_files, "_remove", lambda path: None)
            raise Killed
        replace(source, target)

    def opening(path, mode="r", *arguments, **options):
        if mode == "ab" and next(writes) == moment:
            with open_(path, mode) as file:
                file.write(b'{"image": "hal')
            raise Killed
        return open_(path, mode, *arguments, **options)

    with monkeypatch.context() as patch, suppress(Killed):
        patch.setattr(os, "replace", replacing)
        patch.setattr(_files.Path, "open", opening)
        yield writes


def test_killed(run, command, tmp_path, monkeypatch):
    with killed_at(-1, monkeypatch) as writes:
        assert run(*command(tmp_path / "whole"))[0] == 0
    last = next(writes) - 1
    for moment in {0, 1, last // 2, last - 2, last}:
        with killed_at(moment, monkeypatch):
            run(*command(tmp_path / f"{moment}"))
            pytest.fail("it was not killed")
        assert run(*command(tmp_path / f"{moment}"), "--resume")[0] == 0
        assert contents(tmp_path / f"{moment}") == contents(tmp_path / "whole"), moment


def test_a_full_disk(run, command, tmp_path):
    run(*command(tmp_path / "whole"))
    whole, limits = contents(tmp_path / "whole"), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, whole.values())) // 2, limits[1]))
    try:
        status, _, lines = run(*command(tmp_path / "full"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (status, str(tmp_path / "full") in lines[-1], "file too large" in lines[-1]) == (1, True, True)
    for name, content in contents(tmp_path / "full").items():
        assert "unfinished" not in str(name)
        assert content.endswith(b"\n") or name.suffix != ".jsonl"
    assert run(*command(tmp_path / "full"), "--resume")[0] == 0
    assert contents(tmp_path / "full") == whole


@pytest.mark.parametrize("command", ["caption", "pretrain"], indirect=True)
def test_other_settings_do_not_resume(run, command, tmp_path, monkeypatch):
    with killed_at(3, monkeypatch):
        run(*command(tmp_path / "out"))
    assert "pass --resume" in run(*command(tmp_path / "out"))[2][0]
    assert "was begun with" in run(*command(tmp_path / "out"), "--resume", "--seed", 1)[2][0]


def test_a_foreign_file_is_not_resumed(run, photos, tmp_path):
    (tmp_path / "notes").write_text("precious")
    assert "notes: line 1 cannot be resumed" in run("caption", photos, "--out", tmp_path / "notes", "--resume")[2][0]
    assert (tmp_path / "notes").read_text() == "precious"


def test_a_large_folder_takes_no_more_memory_and_shows_the_time_left(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(_terminal, "_LOG_EVERY", 0)
    alive, scene_of = [], _scene.scene_of

    def counting(photo):
        if photo.endswith(("009.png", "099.png")):
            gc.collect()
            alive.append(sum(type(item) in (_scene.Scene, _scene.Caption, torch.Tensor) for item in gc.get_objects()))
        return scene_of(photo)

    monkeypatch.setattr("polycaption.core._captioning.scene_of", counting)
    for n in range(100):
        drawing((n, 0, 0), n).save(tmp_path / f"{n:03}.png")
    assert main(["caption", str(tmp_path), "--method", "greedy", "--out", str(tmp_path / "a.csv")]) == 0
    assert alive[1] <= alive[0]
    assert "Captioning: 50/100, 00:" in capsys.readouterr().err
