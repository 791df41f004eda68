"""Bad input gets one line that names the thing and the cause, and nothing is lost."""

import hashlib
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading

import pytest


@pytest.fixture
def here(tmp_path, photos, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes.jpg").write_text("precious")
    (tmp_path / "zero.jpg").touch()
    (tmp_path / "list.json").write_text("{}")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("caption notes.jpg", "notes.jpg: not a photo"),
        ("caption zero.jpg", "zero.jpg: the file is empty"),
        ("caption missing.jpg", "missing.jpg: no such file"),
        ("caption empty", "empty: no photos in this folder"),
        (
            "caption photos --agent nobody",
            "unknown agent 'nobody': give a shipped one (coco-a, coco-a-fused, coco-all, coco-b",
        ),
        ("caption photos --agent nobody --out notes.jpg --overwrite", "unknown agent"),
        ("caption photos --out notes.jpg", "notes.jpg: already exists"),
        ("caption photos --out empty", "empty: is a folder"),
        ("caption photos -n 0", "'0' is not a whole number of 1 or more"),
        ("explain notes.jpg --text cat --out a.png", "notes.jpg: not a photo"),
        ("explain photos/red.png --text cat --out a.txt", "a.txt: the name must end in .png or .npy"),
        ("explain photos/red.png --text cat --word dog --out a.png", "'dog' is not in the text"),
        ("play --images empty --out run", "empty: no photos in this folder"),
        ("play --images missing --out run", "missing: no such file"),
        ("play --images photos --agents nobody coco-b --out run", "unknown agent 'nobody'"),
        ("play --images photos --agents coco-a --out run", "two agents"),
        ("play --images photos --temperature -1 --out run", "temperature: Input should be greater than 0"),
        ("play --images photos --out photos", "photos: already exists"),
        ("play --images photos --out notes.jpg/run", "notes.jpg/run: cannot be made"),
        ("pretrain --images photos --captions notes.jpg --out run", "notes.jpg: the first row must name"),
        ("pretrain --images photos --captions list.json --out run", "list.json: not a COCO captions file"),
        ("app --images empty", "empty: no photos in this folder"),
    ],
)
def test_one_clear_line(run, here, tmp_path, command, message):
    before = sorted(tmp_path.rglob("*"))
    status, _, (line,) = run(*command.split())
    assert status in (1, 2)
    assert message in line
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "notes.jpg").read_text() == "precious"


@pytest.mark.parametrize("weights", ["config.json", "../distilgpt2/model.safetensors"])
def test_a_damaged_or_foreign_local_model_is_named(run, photos, tmp_path, workshop, monkeypatch, weights):
    original = workshop / "models/blip-image-captioning-large"
    shutil.copy(original / weights, shutil.copytree(original, tmp_path / original.name) / "model.safetensors")
    monkeypatch.setenv("POLYCAPTION_MODELS", str(tmp_path))
    status, _, (line,) = run("explain", photos / "red.png", "--text", "cat", "--out", tmp_path / "a.png")
    assert status == 1
    assert "cannot be loaded as the model Salesforce/blip-image-captioning-large" in line


@pytest.fixture
def hub(tmp_path):
    """Runs Python against a hub on loopback that has one model, `tiny/model`, and lists a file that it lacks."""
    files = {"config.json": b"{}", "tokenizer.json": b"{}", "model.safetensors": bytes(2_500_000)}
    listed = [*files, "data_config.json"]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = self.path.partition("?")[0].rpartition("/")[2]
            listing = {"id": "tiny/model", "siblings": [{"rfilename": file} for file in listed]}
            self.body = files.get(name, json.dumps(listing).encode())
            self.send_response(200 if "tiny/model" in self.path and name != "data_config.json" else 404)
            tag = hashlib.sha256(self.body).hexdigest()
            for header, value in {"Content-Length": len(self.body), "ETag": tag, "X-Repo-Commit": "0" * 40}.items():
                self.send_header(header, str(value))
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        env = {name: value for name, value in os.environ.items() if not name.startswith(("POLYCAPTION", "HF_"))}
        env |= {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hub")}
        yield lambda code: subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
        server.shutdown()


def test_a_download_shows_its_size_once_and_a_failed_one_says_what_to_do(hub):
    result = hub(
        "from polycaption.core._hub import model_folder\n"
        "from polycaption.core._progress import reporting\n"
        "with reporting(print):\n"
        "    print(sorted(file.name for file in model_folder('tiny/model').iterdir()))\n"
        "    model_folder('tiny/model')\n"
        "    model_folder('no/such')\n"
    )
    lines = result.stdout.splitlines()
    assert lines, result.stderr
    assert lines[0] == "Downloading tiny/model (3 MB) 0 3"
    assert lines[-2:] == ["Downloading tiny/model (3 MB) 3 3", "['config.json', 'model.safetensors', 'tokenizer.json']"]
    assert "cannot download the model no/such" in result.stderr.splitlines()[-1]
    assert "FOLDER/such and set POLYCAPTION_MODELS=FOLDER" in result.stderr.splitlines()[-1]
