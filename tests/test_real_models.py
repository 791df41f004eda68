"""One path each through the real models, and the README's example."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from polycaption.core import Game, Judgement, caption, explain, sample_photos
from polycaption.core._hub import SIGLIP
from polycaption.core._photos import read_photo
from polycaption.core._siglip import siglip
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._scene import scene_of
from polycaption.core.hbop._support import are_synonyms, close_fits
from polycaption.core.metrics._diversity import div_n
from polycaption.core.metrics._integrity import judge
from polycaption.core.metrics._pointing import points_at
from polycaption.core.mhcg._store import load_agent

pytestmark = pytest.mark.real


def test_the_readmes_example(capsys):
    readme = (Path(__file__).parent.parent / "README.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    exec(example, {})
    lines = capsys.readouterr().out.splitlines()
    assert sum(line.startswith(("whole", "global", "regional")) for line in lines) == 5
    assert "coco-a" in lines[-1]


def test_hbop_describes_a_cup_of_coffee_and_points_at_the_spoon():
    photo = sample_photos()["coffee"]
    captions = caption(photo, method="paper")
    assert [item.level for item in captions].count("regional") >= 3
    assert len({item.text for item in captions}) == 5
    assert any(re.search("coffee|cup|espresso", item.text) for item in captions)
    heat = explain(photo, "a cup of coffee with a spoon", word="spoon")
    assert points_at(heat, (0.52, 0.15, 0.73, 0.83))


def test_grounded_captions_differ_and_a_box_names_its_thing():
    photo = sample_photos()["coffee"]
    captions = caption(photo)
    assert [item.level in ("global", "regional") for item in captions].count(True) >= 2
    assert div_n([item.text for item in captions], 2) > 0.65
    assert all(re.search("coffee|cup|espresso|saucer|spoon", item.text) and item.support > 3 for item in captions)
    assert "spoon" in caption(photo, box=(320, 230, 420, 330))[0].text


def test_a_noun_fits_the_part_of_a_photo_that_shows_it():
    photo = read_photo(sample_photos()["coffee"])
    boxes = {"spoon": (0.53, 0.58, 0.7, 0.82), "coffee": (0.35, 0.25, 0.6, 0.45), "table": (0.85, 0.3, 1.0, 1.0)}
    for noun, box in boxes.items():
        fit = close_fits([*boxes, "zebra"], photo, Region("regional", torch.tensor([box])))
        assert max(fit, key=fit.get) == noun


def test_the_detector_finds_a_thing_only_where_it_is():
    found, names = scene_of(sample_photos()["coffee"]).detections, ["spoon", "cup", "zebra", "snowboarder"]
    spoon, cup, corner = (
        found.scores(names, Region("regional", torch.tensor([box])))
        for box in ((0.53, 0.16, 0.72, 0.82), (0.28, 0.04, 0.69, 0.76), (0.88, 0.0, 1.0, 0.2))
    )
    assert (max(spoon, key=spoon.get), max(cup, key=cup.get)) == ("spoon", "cup")
    assert max(corner.values()) < -5.5 < min(spoon["spoon"], cup["cup"])


def test_nouns_are_embedded_nearly_as_by_the_whole_text_tower():
    nouns, model = ["chair", "zebras", "sky", "snowboarder", "parasail", "chair", "wetsuit"], siglip(SIGLIP)
    quick, exact = model.encode_nouns(nouns), model.encode_texts([f"a photo of a {noun}" for noun in nouns])
    assert (quick * exact).sum(1).min() > 0.98
    assert [nouns[place] for place in (quick @ exact.T).argmax(1)] == nouns


def test_two_names_of_one_thing_are_told_from_two_things():
    assert all(are_synonyms(*pair.split()) for pair in ("tv television", "bike bicycle", "couch sofa"))
    assert all(are_synonyms(*pair.split()) for pair in ("tvs television", "bicycles bike", "couches sofa"))
    assert not any(are_synonyms(*pair.split()) for pair in ("cats dogs", "forks spoon", "men women", "buses truck"))
    assert not any(are_synonyms(*pair.split()) for pair in ("cat dog", "fork spoon", "man woman", "car truck"))


def test_a_judge_tells_shuffled_words_from_sentences():
    sentences = [
        "a brown dog runs along the beach with a stick",
        "two women are waiting for the bus in the rain",
        "an old tractor stands in front of a red barn",
        "a boy is eating an apple under a tree",
    ]
    shuffled = [" ".join(random.Random(0).sample(text.split(), len(text.split()))) for text in sentences]
    rate = judge("google/flan-t5-base").rate
    assert (rate(sentences) > rate(shuffled)).all()


def test_the_agent_that_knows_cats_teaches_the_other():
    game = Game([sample_photos()["cat"]])
    start, *events = game.play_round()
    assert "cat" not in start.captions["coco-a"][0].split()
    assert "cat" in start.captions["coco-b"][0].split()
    assert all("cat" in held.split() for captions in game.captions.values() for held in captions.values())
    assert {event.accepted for event in events if isinstance(event, Judgement)} == {True, False}
    assert "cat" in game.step().proposal.split()  # coco-a speaks first, now from what it has learned


@pytest.mark.parametrize("name", ["coco-a", "coco-b"])
def test_a_shipped_agent_judges_things_that_it_was_not_trained_on_too(name):
    texts = {"cat": "a cat", "coffee": "a cup of coffee", "motorcycle": "a red motorcycle", "flower": "a flower"}
    agent = load_agent(name)
    latents = agent.perceive([sample_photos()[sample] for sample in texts])
    assert [np.argmax(agent.score(z.expand(4, -1), list(texts.values()))) for z in latents] == [0, 1, 2, 3]
