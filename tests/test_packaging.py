"""Installed outside the checkout, with no network."""

import json
import shutil
import subprocess
import sys
import sysconfig
import urllib.request
import venv
from pathlib import Path

import pytest
from browsing import served

from polycaption.core import _hub, sample_photos

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.real


def call(*command, **options):
    return subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def installed(source, folder):
    """A new environment. It borrows the dependencies of this one, and not its link to the checkout."""
    venv.create(folder)
    call(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", "-q", "--no-deps", source)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return {file.relative_to(site) for file in (site / "polycaption").rglob("*") if file.suffix not in ("", ".pyc")}


def test_a_wheel_and_a_git_address_install_all_that_the_commands_need(tmp_path, monkeypatch):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "build", "runs"))
    for step in (["init", "-q"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-qm", "all"]):
        call("git", *step, cwd=source)
    folders = ("checkpoints", "cli", "core", "viz")
    expected = {"polycaption" / f.relative_to(source) for name in folders for f in (source / name).rglob("*.*")}
    call(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, source)
    assert installed(f"git+{source.as_uri()}", tmp_path / "from-git") == expected
    assert installed(next(tmp_path.glob("*.whl")), tmp_path / "env") == expected

    for name in (_hub.SAM, _hub.BLIP, _hub.SIGLIP, _hub.OWL_VIT, _hub.DISTILGPT2, _hub.MINILM):
        _hub.model_folder(name)
    nowhere = "http://127.0.0.1:9"
    for name in ("HF_ENDPOINT", "http_proxy", "https_proxy"):
        monkeypatch.setenv(name, nowhere)
    monkeypatch.chdir(tmp_path / "env")
    command, cat = tmp_path / "env/bin/polycaption", sample_photos()["cat"]
    where = call(command.with_name("python"), "-c", "import polycaption.core as core; print(core.__file__)")
    assert Path(where.strip()).is_relative_to(tmp_path / "env")
    assert "cat" in json.loads(call(command, "caption", cat))["captions"][0]["text"]
    assert "cat" in json.loads(call(command, "caption", cat, "--box", "20,10,400,290"))["captions"][0]["text"]
    assert "round 1: coco-b accepted" in call(command, "play", "--images", cat, "--rounds", 1, "--out", "run")
    with served(command=command) as address:
        assert b"Be the speaker" in urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address).read()
