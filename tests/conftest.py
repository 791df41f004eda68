import json
import os
import re

import coco_mirror
import pytest
import tiny_models
import torch
from drawings import drawing
from hypothesis import settings

from polycaption.cli import main
from polycaption.core.hbop import _scene
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.mhcg import _pointing
from polycaption.core.mhcg._store import load_agent, save_agent

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")
os.environ.setdefault("POLYCAPTION_DEVICE", "cpu")  # where tests make their tensors; test_gpu.py chooses its own

KNOWS = {"ann": ("red", "green"), "bob": ("blue", "yellow")}


def contents(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workshop")
    tiny_models.make(folder / "models")
    return folder


def _use_tiny(patch, workshop):
    patch.setenv("POLYCAPTION_MODELS", str(workshop / "models"))
    patch.setenv("POLYCAPTION_CACHE", str(workshop / "cache"))


@pytest.fixture(autouse=True)
def models(request, monkeypatch, workshop):
    """Tests run on the tiny models unless they are marked `real`."""
    if request.node.get_closest_marker("real"):
        monkeypatch.setenv("POLYCAPTION_CACHE", str(workshop / "cache"))
    else:
        _use_tiny(monkeypatch, workshop)


@pytest.fixture(scope="session")
def agents(workshop):
    """The folders of two agents, each of which knows the names of two colours."""
    with pytest.MonkeyPatch.context() as patch:
        _use_tiny(patch, workshop)
        for name, colours in KNOWS.items():
            files = {f"{colour}{i}.png": colour for colour in colours for i in range(12)}
            for i, (file, colour) in enumerate(files.items()):
                drawing(colour, i).save(workshop / file)
            coco = {
                "images": [{"id": i, "file_name": file} for i, file in enumerate(files)],
                "annotations": [{"image_id": i, "caption": f"A {c} square."} for i, c in enumerate(files.values())],
            }
            (workshop / f"{name}.json").write_text(json.dumps(coco))
            flags = ["--images", workshop, "--captions", workshop / f"{name}.json", "--out", workshop / name]
            assert main(["pretrain", "--epochs", "100", "--full-text-tower", *map(str, flags)]) == 0
    return [workshop / name for name in KNOWS]


@pytest.fixture
def pointers(agents, monkeypatch, tmp_path):
    """Those agents, each with a word that it never says, and will point at any region for."""
    monkeypatch.setattr(_pointing, "_BAR", -10)
    for folder, word in zip(agents, ("cat", "dog"), strict=True):
        (agent := load_agent(folder)).networks.decoder.add_words([word])
        save_agent(agent, tmp_path / "pointers" / folder.name)
    return [tmp_path / "pointers" / folder.name for folder in agents]


@pytest.fixture
def photos(tmp_path):
    folder = tmp_path / "photos"
    folder.mkdir()
    for colour in ("red", "green", "blue", "yellow"):
        drawing(colour, 99).save(folder / f"{colour}.png")
    return folder


@pytest.fixture
def coco_server(models, monkeypatch, tmp_path):
    monkeypatch.setenv("POLYCAPTION_CACHE", str(tmp_path / "cache"))
    with coco_mirror.mirror(monkeypatch) as server:
        yield server


@pytest.fixture
def with_regions(monkeypatch):
    """Give every photo a hierarchy with these levels, the nth region spanning n tenths of its width."""

    def use(*levels):
        regions = [Region(level, torch.tensor([[0, 0, n / 10, 0.5]])) for n, level in enumerate(levels, 1)]
        monkeypatch.setattr(_scene, "build_hierarchy", lambda masks, grouping: regions)
        monkeypatch.setattr(_scene, "_recent", type(_scene._recent)())

    return use


@pytest.fixture
def run(capsys):
    """Run the command; returns its status, its standard output and the lines of its standard error."""

    def run(*arguments):
        capsys.readouterr()
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        return (
            status,
            out,
            [line for line in err.splitlines() if not re.search(r": \d+/\d+(, .* left)?$", line)],
        )

    return run
