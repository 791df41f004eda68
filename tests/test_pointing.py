import dataclasses

import pytest
import torch
from conftest import contents

from polycaption.core import Game, sample_photos
from polycaption.core._backbone import backbone
from polycaption.core._device import seeded
from polycaption.core._hub import SIGLIP
from polycaption.core.mhcg import _pointing
from polycaption.core.mhcg._fusion import averaged
from polycaption.core.mhcg._lexicon import lexicon_of
from polycaption.core.mhcg._names import names_of
from polycaption.core.mhcg._pointing import Sight, _chosen, _judged, after_pointing, sight_of
from polycaption.core.mhcg._settings import GameSettings
from polycaption.core.mhcg._store import load_agent


def saved(game, folder):
    game.save_agents(folder)
    return [load_agent(folder / name) for name in game._now.agents]


def test_a_word_gets_its_best_regions_each_of_another_photo(monkeypatch):
    monkeypatch.setattr(_pointing, "_EXAMPLES", 2)
    gains = torch.tensor([[[5.0, 0], [9, 8]], [[6, 3.9], [0, 0]], [[7, 0], [3.9, 4]]])
    words = torch.tensor([0, 1]).expand(3, 2, 2)
    assert _chosen(gains, words) == {(0, 1): 0, (2, 0): 0, (2, 1): 1}


def test_names_from_two_games_count_by_their_regions():
    first = names_of(["cup", "cup", "fork"], torch.tensor([[4.0], [2], [0]]))
    assert (first.counts, first.looks.tolist()) == ({"cup": 2, "fork": 1}, [[1], [-2]])
    both = names_of(["bowl", "cup"], torch.tensor([[0.0], [8]])).joined(first)
    assert (both.counts, both.looks.tolist()) == ({"bowl": 1, "cup": 3, "fork": 1}, [[-4], [2], [-2]])


def test_a_name_joins_the_lexicon_as_a_new_word_that_fits_its_regions(agents):
    ann = load_agent(agents[0])
    ann.networks.decoder.add_words(["cat dog"])
    axes = torch.eye(ann.architecture.dim)
    names = names_of(["cat", "dog"] * 5, axes[[0, 1] * 5])
    lexicon = lexicon_of(axes[2:4], ["red", "green"], 2, ann.networks.decoder, ann.architecture.text_backbone, names)
    assert lexicon.words == ("cat", "dog", "green", "red")
    assert lexicon.sightings[0, :2].tolist() == pytest.approx([0.707, -0.707], abs=1e-3)
    assert lexicon.bars[0] > lexicon.bars[3]


@pytest.mark.parametrize(("rule", "bobs"), [("always", {"cat"}), ("never", {"dog"})])
def test_a_word_that_no_caption_had_passes_only_if_it_is_accepted(pointers, photos, tmp_path, rule, bobs):
    (game := Game(photos, pointers, rule=rule)).play_round()
    assert "cat" not in " ".join(game.captions["bob"].values())
    _, bob = saved(game, tmp_path / "after")
    assert ("cat" in bob.lexicon.words) == (rule == "always")
    assert bobs <= set(bob.names.words)
    assert bob.history[-1] == {"step": "pointing", "with": ["ann"], "regions": sum(bob.names.counts.values())}


def test_saving_changes_nothing_in_the_game(pointers, photos, tmp_path):
    game, undisturbed = Game(photos, pointers), Game(photos, pointers)
    assert game.play_round() == undisturbed.play_round()
    assert saved(game, tmp_path / "once")[0].names
    game.save_agents(tmp_path / "twice")
    assert contents(tmp_path / "once") == contents(tmp_path / "twice")
    assert game.play_round() == undisturbed.play_round()


def test_names_outlast_another_game_and_a_merge(pointers, photos, tmp_path):
    (first := Game(photos, pointers)).play_round()
    ann, bob = saved(first, tmp_path / "first")
    (second := Game(photos, [tmp_path / "first/ann", tmp_path / "first/bob"])).play_round()
    later, _ = saved(second, tmp_path / "second")
    assert sum(later.names.counts.values()) == ann.history[-1]["regions"] + later.history[-1]["regions"]
    assert set(averaged(dataclasses.replace(ann, names=None), bob, 0.5).lexicon.words) >= set(bob.names.words)


def test_nobody_points_before_a_round(pointers, photos, tmp_path):
    (game := Game(photos, pointers)).step()
    assert [agent.names for agent in saved(game, tmp_path / "after")] == [None, None]


def test_the_papers_game_makes_no_glimpses(pointers, photos, tmp_path, monkeypatch):
    monkeypatch.setattr(type(backbone(SIGLIP)), "embed_closely", None)
    (game := Game(photos, pointers, preset="paper")).play_round()
    assert [agent.names for agent in saved(game, tmp_path / "after")] == [None, None]


def test_a_game_encodes_each_photo_once(pointers, photos, tmp_path, monkeypatch):
    monkeypatch.setenv("POLYCAPTION_CACHE", str(tmp_path / "cache"))
    model, passes = backbone(SIGLIP), []
    patches = model.patches
    monkeypatch.setattr(model, "patches", lambda photo: passes.append(photo) or patches(photo))
    (game := Game(photos, pointers)).play_round()
    game.save_agents(tmp_path / "after")
    assert len(passes) == 4


def test_an_agent_that_sees_other_regions_stays_out(pointers, photos):
    ann, bob = map(load_agent, pointers)
    sight = sight_of(ann, sorted(photos.iterdir()))
    sights = {"ann": sight, "bob": sight, "cy": Sight(sight.wholes, sight.wholes[:, None])}
    after = after_pointing({"ann": ann, "bob": bob, "cy": bob}, sights, GameSettings())
    assert (after["ann"].history[-1]["with"], after["cy"]) == (["bob"], bob)


def test_a_large_game_points_at_photos_from_all_over(agents, photos, monkeypatch):
    monkeypatch.setattr(_pointing, "_MOST_PHOTOS", 2)
    ann, files = load_agent(agents[0]), sorted(photos.iterdir())
    assert torch.equal(sight_of(ann, files).wholes, ann.observe(files[::2]))


@pytest.mark.real
def test_a_listener_takes_a_true_name_that_it_did_not_know_and_refuses_a_false_one():
    pair = {name: load_agent(name) for name in ("coco-a", "coco-b")}
    sight = sight_of(pair["coco-a"], [sample_photos()[name] for name in ("motorcycle", "cat", "coffee")])
    after = after_pointing(pair, dict.fromkeys(pair, sight), GameSettings())["coco-a"]
    assert {"motorcycle", "cat"} <= set(after.lexicon.words) - set(pair["coco-a"].lexicon.words)
    z = after.latents(sight.of([(1, 24)] * 2))
    assert _judged(after, z, ["cat", "zebra"], ["dog", "cat"], GameSettings(), seeded(0)) == ["cat", "cat"]
