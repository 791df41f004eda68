"""What earlier releases wrote, in stored/, still opens. A sample is never changed: a new version gets a new one."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from polycaption.core import Game, PolycaptionError
from polycaption.core._caption_files import read_captions
from polycaption.core.mhcg._checkpoint import Checkpoint
from polycaption.core.mhcg._position import load_position
from polycaption.core.mhcg._run import read_events, record
from polycaption.core.mhcg._split import first_side
from polycaption.core.mhcg._store import load_agent, network_tensors
from polycaption.core.mhcg._training import minimise
from polycaption.viz._reports import REPORTS
from polycaption.viz.game._match import Replay

STORED = Path(__file__).with_name("stored")


@pytest.mark.parametrize("name", ["agent-1", "agent-2", "agent-3"])
def test_agents(name, photos):
    agent, stored = load_agent(STORED / name), load_file(STORED / name / "weights.safetensors")
    loaded = network_tensors(agent.networks) | {"memory.latents": agent.memory.latents}
    if name == "agent-3":
        assert agent.names.counts == {"blue": 1, "red": 2}
        loaded["names.looks"] = agent.names.looks
    assert all(torch.equal(loaded[key], tensor.to(loaded[key].dtype)) for key, tensor in stored.items())
    assert agent.memory.captions == ("a red square", "a blue square")
    assert Game(photos, [STORED / name] * 2, learn_images=True).play_round()[-1].round == 1


def test_runs(photos):
    events = read_events(STORED / "run-1/events.jsonl")
    assert [event.type for event in events] == ["start", *["judgement"] * 6, "learning", "learning", "round"]
    assert len(Replay(STORED / "run-1/events.jsonl", [], trusted=False).record.frames) == 8
    game = Game(photos / "red.png", [STORED / "agent-1", STORED / "agent-2"])
    position = load_position(STORED / "run-1/position.safetensors", game._now)
    assert position.held["agent-1"] == [events[6].held]
    game._go_on_from(position)
    assert game.step().round == 2


def test_a_run_goes_on_with_the_settings_that_it_began_with(photos, tmp_path, monkeypatch):
    monkeypatch.chdir(photos)
    out, agents = shutil.copytree(STORED / "run-1", tmp_path / "run"), [STORED / "agent-1", STORED / "agent-2"]
    with pytest.raises(PolycaptionError, match=r"other settings \(proposing"):
        list(record(Game("red.png", agents, preset="paper"), 2, out, resume=True))
    game = Game("red.png", agents)
    assert [summary.round for summary in record(game, 2, out, resume=True)] == [2]
    proposing, learning = game._settings.proposing, game._settings.learning
    assert (proposing.persistence, proposing.recall, learning.epochs, learning.kept) == (0, 1, 2, 1)
    assert not game._settings.pointing


@pytest.mark.parametrize("name", ["captions-1.jsonl", "captions-1.csv", "captions-1.json"])
def test_caption_files(name):
    assert read_captions(STORED / name) == {"red.png": ["a red square"]}


def test_a_split_and_an_experiment():
    assert first_side(STORED / "categories-1.json", []) == {"red"}
    results = json.loads((STORED / "results-1.json").read_text())
    assert "| gold |" in REPORTS["hbop"].tables(results)


def test_an_unfinished_training():
    def trained(checkpoint):
        weight = torch.nn.Parameter(torch.ones(2))
        return minimise("", lambda batch: weight.square().sum(), [weight], [[0]] * 8, 0.1, checkpoint), weight.tolist()

    checkpoint = Checkpoint(STORED / "training-1.safetensors", "sample", torch.Generator())
    assert len(checkpoint._losses) == 4
    loss, weights = trained(None)
    assert trained(checkpoint) == (pytest.approx(loss), pytest.approx(weights))


@pytest.mark.parametrize(
    ("change", "message"),
    [({"dim": 10**9}, "not an agent .architecture.dim"), ({"mapper_width": 5}, "does not belong to the agent.json")],
)
def test_an_agent_with_other_sizes_is_refused(tmp_path, change, message):
    path = shutil.copytree(STORED / "agent-2", tmp_path / "agent") / "agent.json"
    manifest = json.loads(path.read_text())
    path.write_text(json.dumps(manifest | {"architecture": manifest["architecture"] | change}))
    with pytest.raises(PolycaptionError, match=message):
        load_agent(path.parent)


@pytest.mark.parametrize(("names", "message"), [({"red": 2}, "names.looks differs"), ({"red": 0}, "names.red")])
def test_an_agent_with_other_names_is_refused(tmp_path, names, message):
    path = shutil.copytree(STORED / "agent-3", tmp_path / "agent") / "agent.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"names": names}))
    with pytest.raises(PolycaptionError, match=message):
        load_agent(path.parent)


def test_a_model_that_an_agent_names_runs_no_code(tmp_path, monkeypatch):
    (model := tmp_path / "model").mkdir()
    (model / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    (model / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (model / "model.safetensors").touch()
    monkeypatch.setenv("POLYCAPTION_MODELS", str(tmp_path))
    monkeypatch.setattr("builtins.input", lambda prompt: "y")
    path = shutil.copytree(STORED / "agent-2", tmp_path / "agent") / "agent.json"
    path.write_text(path.read_text().replace("distilbert/distilgpt2", "model"))
    with pytest.raises(PolycaptionError, match="cannot be loaded as the model"):
        load_agent(path.parent)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("old", "new"), [('"image": "red.png"', '"image": "b.png"'), ('"agent": "agent-1"', '"agent": "c"')]
)
def test_lines_of_another_game_are_refused(tmp_path, old, new):
    (tmp_path / "events.jsonl").write_text((STORED / "run-1/events.jsonl").read_text().replace(old, new))
    with pytest.raises(PolycaptionError, match="not those of the first line"):
        read_events(tmp_path / "events.jsonl")
