import ast
import subprocess
import sys
from pathlib import Path

import pytest

import polycaption.core

ROOT = Path(__file__).parent.parent


def imports(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("core", ("gradio", "matplotlib", "polycaption.viz", "polycaption.cli")), ("viz", ("polycaption.cli",))],
)
def test_imports_point_one_way(folder, forbidden):
    found = set(imports(folder))
    assert "polycaption.core._errors.PolycaptionError" in found
    assert [name for name in found if name.startswith(forbidden)] == []


def test_every_public_name_exists():
    assert [getattr(polycaption.core, name).__name__ for name in polycaption.core.__all__] == polycaption.core.__all__


def test_help_does_not_wait_for_torch(tmp_path):
    command = [sys.executable, "-X", "importtime", "-c", "from polycaption.cli import main; main(['--help'])"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=True)
    assert "caption" in result.stdout
    assert "torch" not in result.stderr


@pytest.mark.parametrize("name", ["coco-a", "coco-b", "coco-all", "coco-a-fused", "coco-b-fused"])
def test_shipped_agents_are_small_and_have_cards(name):
    folder = ROOT / "checkpoints" / name
    assert sum(file.stat().st_size for file in folder.iterdir()) < 15e6
    assert "COCO" in (folder / "README.md").read_text(encoding="utf-8")
