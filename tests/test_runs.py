import shutil

import pytest
from conftest import contents

from polycaption.core import Game, PolycaptionError
from polycaption.core._progress import reporting
from polycaption.core.mhcg._run import read_events, record
from polycaption.core.mhcg._settings import GameSettings, Learning, Proposing


def broken_off(game, folder, task_name):
    def stop(task, done, total):
        if task.startswith(task_name):
            raise KeyboardInterrupt

    with reporting(stop), pytest.raises(KeyboardInterrupt):
        list(record(game, 3, folder))
    with (folder / "events.jsonl").open("a") as log:
        log.write('{"type": "judgement", "rou')


@pytest.mark.parametrize(
    ("task", "options"),
    [("Round 1: bob", {}), ("Round 3: bob", {}), ("Round 2: bob", {"learn_images": True, "teacher": "blip"})],
)
def test_a_resumed_game_ends_as_an_unbroken_one(photos, agents, tmp_path, task, options):
    list(record(Game(photos, agents, **options), 3, tmp_path / "whole"))
    broken_off(Game(photos, agents, **options), tmp_path / "broken", task)
    for _ in range(2):
        list(record(Game(photos, agents, **options), 3, tmp_path / "broken", resume=True))
        assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


@pytest.mark.parametrize(
    ("preset", "aids"),
    [("default", {}), ("fluent", {"grammar": True}), ("default", {"grammar": True, "spelling": True})],
)
def test_a_game_begun_without_later_aids_goes_on_without(photos, agents, tmp_path, preset, aids):
    def earlier():
        game = Game(photos, agents)
        game._settings = GameSettings(proposing=Proposing(**aids), learning=Learning(kept=0.5))
        return game

    def as_then(folder):
        log, later = (folder / "events.jsonl").read_text(), ', "glimpses": 0.6, "search": true'
        assert log.count(later) == 1
        (folder / "events.jsonl").write_text(log.replace(later, ""))

    list(record(earlier(), 3, tmp_path / "whole"))
    broken_off(earlier(), tmp_path / "broken", "Round 2: bob")
    as_then(tmp_path / "whole")
    as_then(tmp_path / "broken")
    with pytest.raises(PolycaptionError, match=r"other settings \(proposing\)"):
        list(record(Game(photos, agents, preset="paper"), 3, tmp_path / "broken", resume=True))
    list(record(Game(photos, agents, preset=preset), 3, tmp_path / "broken", resume=True))
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


def test_a_game_resumes_only_as_it_began(run, photos, agents, tmp_path):
    broken_off(Game(photos, agents), out := tmp_path / "run", "Round 3: bob")
    before, play = contents(out), ["play", "--images", photos, "--agents", *agents, "--out", out]
    for flags, message in [
        ([], "pass --resume"),
        (["--resume", "--seed", 1], "other settings (seed)"),
        (["--resume", "--limit", 2], "other settings (photos)"),
        (["--resume", "--rounds", 1], "is past round 1"),
    ]:
        status, _, (line,) = run(*play, *flags)
        assert (status, message in line, contents(out)) == (1, True, before)

    shutil.copytree(out, copy := tmp_path / "copy")
    (copy / "position.safetensors").write_bytes(b"12345678")
    assert "position.safetensors: is damaged" in run(*play, "--resume", "--out", copy)[2][0]
    assert run(*play, "--resume", "--rounds", 2)[0] == 0
    assert "ended after round 2" in run(*play, "--resume", "--rounds", 3)[2][0]


def test_a_run_reads_back_as_its_events(photos, agents, tmp_path):
    list(record(Game(photos, agents), 1, tmp_path / "run"))
    assert read_events(tmp_path / "run/events.jsonl") == Game(photos, agents).play_round()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("[1]\n", "line 1 is not an event"),
        ('{"image": "a.jpg", "captions": []}\n', r"line 1 is not an event of a game \('type' is missing"),
        ('{"type": "start", "version": 9}\n', "has format version 9; upgrade"),
    ],
)
def test_other_files_are_not_runs(tmp_path, content, message):
    (tmp_path / "events.jsonl").write_text(content)
    with pytest.raises(PolycaptionError, match=rf"events\.jsonl: {message}"):
        read_events(tmp_path / "events.jsonl")
