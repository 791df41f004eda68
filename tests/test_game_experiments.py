import json

import pytest
from conftest import KNOWS
from drawings import drawing

from polycaption.core._methods import ABLATIONS
from polycaption.core.experiments import _baselines, _games
from polycaption.core.experiments._journal import Journal
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._run import read_events
from polycaption.core.mhcg._settings import GameSettings
from polycaption.core.mhcg._store import load_agent
from polycaption.viz._mhcg_report import category_tables

COLOURS = [colour for own in KNOWS.values() for colour in own]


@pytest.fixture
def labelled(tmp_path):
    """A folder of squares, with a file that has both their labels and their captions."""

    def make(name, seed):
        (folder := tmp_path / name).mkdir()
        for colour in COLOURS:
            drawing(colour, seed).save(folder / f"{colour}.png")
        coco = {
            "images": [{"id": i, "file_name": f"{colour}.png"} for i, colour in enumerate(COLOURS)],
            "categories": [{"id": i, "name": colour} for i, colour in enumerate(COLOURS)],
            "annotations": [
                {"image_id": i, "category_id": i, "caption": f"A {colour} square."} for i, colour in enumerate(COLOURS)
            ],
        }
        (file := tmp_path / f"{name}.json").write_text(json.dumps(coco))
        return folder, file

    return make


def test_evaluate_scores_agents_and_caption_files_alike(run, agents, labelled, tmp_path):
    folder, file = labelled("test", 50)
    run("caption", folder, "--agent", agents[0], "-n", 1, "--out", written := tmp_path / "ann.jsonl")
    flags = ["--images", folder, "--instances", file, "--captions", file, "--scores", "SigLIP", "BLIP", "PAC-S"]
    status, out, _ = run("evaluate", agents[0], written, file, *flags, "--out", tmp_path / "scores.json")
    ann, hers, gold = json.loads((tmp_path / "scores.json").read_text())["scores"].values()
    assert status == 0
    assert ann == hers
    assert (ann["OR"]["value"], gold["OR"]["value"]) == (0.5, 1)
    assert "PAC-S is unavailable: it needs its authors' weights" in out


def test_the_category_experiment_tunes_apart_reports_all_and_resumes(
    run, agents, photos, labelled, tmp_path, monkeypatch
):
    monkeypatch.setitem(_baselines.GRIDS, "fine-tune", [{"rate": 0.01}, {"rate": 1}])
    monkeypatch.setitem(_baselines.GRIDS, "distillation", [{"rate": 1}])
    test, tune = labelled("test", 50), labelled("tune", 60)
    (sides := tmp_path / "sides.json").write_text(json.dumps({"a": KNOWS["ann"]}))
    command = ["experiment", "categories", "--agents", *agents, "--topline", agents[0], "--sides", sides, "--rounds", 1]
    command += ["--images", photos, "--test", *test, "--synonyms-from", tune[1], "--out", out := tmp_path / "out"]
    assert "is a test photo" in run(*command, "--tune", *test)[2][0]

    command += ["--tune", *tune, "--ablations", "no-replay"]
    status, printed, _ = run(*command)
    results = json.loads((out / "results.json").read_text())
    both = [f"{method} {name}" for method in ("pretrain", "MHCG", "fine-tune", "distillation") for name in KNOWS]
    assert status == 0
    assert set(results["scores"]) == {"topline ann", "averaging", "ties", "ensemble", "packllm", *both}
    assert list(results["ablations"]) == ["short ann", "short bob", "no-replay ann", "no-replay bob"]
    assert [name for name in ABLATIONS if f"| {name} | " in printed] == ["no-replay"]
    every = dict.fromkeys((f"{name} ann" for name in ABLATIONS), results["ablations"]["short ann"])
    assert all(f"| {name} | " in category_tables(results | {"ablations": every}) for name in ABLATIONS)
    assert [results["scores"]["pretrain bob"][f"recall {name}"]["value"] for name in KNOWS] == [0, 1]
    assert results["f1_by_category"]["pretrain ann"][2:] == [0, 0]
    assert (out / "figure3.png").stat().st_size

    monkeypatch.setattr(Agent, "best_captions", None)
    monkeypatch.setattr(_games, "record", None)
    assert run(*command, "--resume")[:2] == (0, printed)


def test_rows_that_need_the_same_game_share_it(agents, photos, tmp_path):
    journal, pair = Journal(tmp_path / "out", {}, resume=False), tuple(map(load_agent, agents))
    contest = _baselines.Contest(journal, pair, sorted(photos.iterdir()), 1, GameSettings())
    rows = contest.game("MHCG", {})
    for name in ("no-glimpses", "no-search", "one-judgement"):
        rows |= contest.game(name, ABLATIONS[name])
    assert sorted(run.name[:-9] for run in journal.folder("runs").iterdir()) == ["MHCG", "one-judgement"]
    assert rows["MHCG ann"].key == rows["no-glimpses ann"].key != rows["one-judgement ann"].key
    assert rows["MHCG ann"].proposing.glimpses > rows["no-glimpses ann"].proposing.glimpses == 0


def test_fine_tuning_may_do_without_the_games_restraint(agents, photos, tmp_path):
    journal, pair = Journal(tmp_path / "out", {}, resume=False), tuple(map(load_agent, agents))
    contest = _baselines.Contest(journal, pair, sorted(photos.iterdir()), 1, GameSettings())
    for choice in _baselines.GRIDS["fine-tune"][-2:]:
        contest.baseline("fine-tune", choice)
    starts = [read_events(run / "events.jsonl")[0].settings for run in journal.folder("runs").iterdir()]
    played = {(start["rule"], "restraint" in start["proposing"], start["learning"]["kept"]) for start in starts}
    assert played == {("always", True, 1), ("always", False, 0.5)}


def test_the_dataset_experiment_crosses_agents_and_datasets(run, agents, photos, labelled, tmp_path):
    tests = [part for name, seed in (("one", 50), ("two", 60)) for part in ("--test", name, *labelled(name, seed))]
    command = ["experiment", "datasets", "--agents", *agents, "--images", photos, "--out", out := tmp_path / "out"]
    assert "give --test twice" in run(*command, *tests[:4])[2][0]
    status, printed, _ = run(*command, *tests, "--scores", "BLEU-4", "BLIP", "RefPAC-S")
    cross, own = printed.split("## Table 4")
    assert status == 0
    assert all(f"MHCG {row}" in cross and f"MHCG {row}" not in own for row in ("ann on two", "bob on one"))
    assert "scored on 4 of one and 4 of two." in cross
    assert "RefPAC-S is unavailable" in own
    curves = json.loads((out / "results.json").read_text())["joint_log_likelihood"]
    assert curves["MHCG ann"][0] == curves["fine-tune ann"][0]
    assert curves["MHCG ann"][1] > curves["fine-tune ann"][1]
    assert len((out / "captions/MHCG-ann.jsonl").read_text().splitlines()) == 8
