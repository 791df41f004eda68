import json
from functools import partial

import pytest
from PIL import Image

from polycaption.core import caption
from polycaption.core._methods import COMPARED
from polycaption.core.experiments import _hbop


@pytest.fixture
def experiment(run, photos, tmp_path):
    shapes = ("square", "circle", "square on the cat", "circle with a dog", "t-shirt")
    rows = [f"{photo.name},a {photo.stem} {shape}" for photo in sorted(photos.iterdir()) for shape in shapes]
    (tmp_path / "gold.csv").write_text("\n".join(["image,caption", *rows]))
    return partial(run, "experiment", "hbop", "--images", photos, "--captions", tmp_path / "gold.csv", "--out")


def test_the_experiment_writes_tables_a_figure_and_the_captions(experiment, photos, tmp_path, workshop):
    out = tmp_path / "out"
    status, printed, _ = experiment(out, "--limit", 3, "--judge", workshop / "models/judge")
    assert (status, printed) == (0, (out / "tables.md").read_text() + "\n")
    results = json.loads((out / "results.json").read_text())
    scores = results["scores"]
    assert (results["version"], results["photos"], list(scores)) == (1, 3, ["random", *COMPARED, "gold"])
    assert scores["greedy"]["PCD"] == pytest.approx({"value": 0.6, "low": 0.6, "high": 0.6}, abs=1e-5)
    assert scores["gold"]["Div-1"]["value"] == pytest.approx(11 / 22)
    assert scores["gold"]["SBERT"]["value"] == pytest.approx(100 - 100 * scores["gold"]["distance"]["value"])
    assert 1 < scores["paper"]["integrity"]["value"] < 10
    assert "model-labelled" in printed
    with Image.open(out / "figure3.png") as figure:
        assert figure.width > figure.height
    first = json.loads((out / "captions/paper.jsonl").read_text().splitlines()[0])
    assert [item["text"] for item in first["captions"]] == [c.text for c in caption(first["image"], method="paper")]


def test_an_interrupted_experiment_goes_on_to_the_same_result(experiment, tmp_path, monkeypatch):
    methods, calls, work = ("--methods", "nucleus", "paper-unpadded"), [], _hbop._captions
    experiment(tmp_path / "unbroken", *methods)

    def interrupted_once(*arguments):
        calls.append(arguments)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return work(*arguments)

    monkeypatch.setattr(_hbop, "_captions", interrupted_once)
    out = tmp_path / "broken"
    assert experiment(out, *methods)[0] == 130
    assert "pass --resume" in experiment(out, *methods)[2][0]
    assert "begun with another seed" in experiment(out, *methods, "--resume", "--seed", 1)[2][0]
    assert experiment(out, *methods, "--resume")[0] == 0
    assert len(calls) == 4 * 2 + 1
    assert (out / "results.json").read_text() == (tmp_path / "unbroken/results.json").read_text()


def test_bad_photos_are_named_and_left_out(experiment, photos, tmp_path):
    (photos / "red.png").unlink()
    Image.new("RGB", (50, 50), "blue").save(photos / "blue.png")
    status, out, err = experiment(tmp_path / "out", "--methods", "greedy")
    assert (status, len(err)) == (1, 2)
    assert "red.png" in err[0]
    assert "blue.png: left out" in err[1]
    assert "on 2 photos" in out
    assert "Unavailable: name an instruction model" in out


def test_a_judge_that_cannot_be_loaded_stops_it_before_any_work(experiment, photos, tmp_path):
    status, _, (message,) = experiment(tmp_path / "out", "--judge", photos)
    assert (status, (tmp_path / "out").exists()) == (1, False)
    assert f"{photos}: cannot be loaded" in message
