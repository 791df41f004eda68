import json

import numpy as np
import pytest
from drawings import drawing
from PIL import Image

from polycaption.core import caption


def test_the_paper_takes_two_global_and_three_regional_captions(with_regions):
    with_regions(*["global"] * 3, *["regional"] * 4, "fine")
    captions = caption(drawing("red", size=(2000, 1000)), method="paper")
    assert [(item.level, item.box) for item in captions] == [
        ("global", (0, 0, 200, 500)),
        ("global", (0, 0, 400, 500)),
        ("regional", (0, 0, 800, 500)),
        ("regional", (0, 0, 1000, 500)),
        ("regional", (0, 0, 1200, 500)),
    ]
    assert [item.level for item in caption(drawing("red"), method="paper", every_region=True)][-2:] == [
        "regional",
        "fine",
    ]


@pytest.mark.parametrize(("levels", "expected"), [((), {"whole"}), (("global", "regional"), {"global", "regional"})])
def test_few_masks_still_give_five_different_captions(with_regions, levels, expected):
    with_regions(*levels)
    captions = caption(drawing("red"), method="paper")
    assert len({item.text for item in captions}) == 5
    assert {item.level for item in captions} == expected


def test_crops_are_of_the_papers_regions_and_show_nothing_else(with_regions):
    with_regions("global", "global", "regional", "regional", "regional")
    photo, marked = drawing("red"), drawing("red")
    marked.paste("blue", (0, 40, 96, 64))  # below every region
    crops = caption(photo, method="crop")
    assert [item.box for item in crops] == [item.box for item in caption(photo, method="paper")]
    assert crops == caption(marked, method="crop")
    assert caption(photo, method="nucleus") != caption(marked, method="nucleus")


def test_greedy_gives_one_caption_whatever_the_seed():
    captions = [item for seed in (1, 2) for item in caption(drawing("red"), method="greedy", n=3, seed=seed)]
    assert captions == [captions[0]] * 6


@pytest.mark.parametrize("method", ["paper", "nucleus", "pnp"])
def test_the_seed_decides(method):
    first, again, other = (caption(drawing("red"), method=method, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("size", [(1, 1), (300, 200)])
def test_a_featureless_photo_is_flagged(size):
    (only,) = caption(Image.new("RGB", size, "skyblue"))
    assert (only.flag, only.level, only.box) == ("featureless", "whole", (0, 0, *size))


@pytest.mark.parametrize("shading", [0, 80])
def test_a_shaded_sky_is_featureless_until_a_far_bird_is_in_it(shading):
    down, across = np.mgrid[-1:1:480j, -1:1:640j]
    light = shading * (down / 2 - (across**2 + down**2) / 4)
    grain = np.random.default_rng(0).normal(0, 4, (480, 640, 3))
    sky = Image.fromarray((light[..., None] + grain + (110, 150, 190)).clip(0, 255).astype(np.uint8))
    assert caption(sky, method="greedy")[0].flag == "featureless"
    sky.paste((40, 40, 40), (300, 150, 310, 156))
    assert caption(sky, method="greedy")[0].flag is None


def test_caption_goes_on_past_a_bad_photo_and_then_fails(run, photos, tmp_path):
    (photos / "broken.jpg").write_text("not a photo")
    status, out, err = run("caption", photos, "--method", "paper", "-n", 3, "--out", tmp_path / "out.jsonl")
    message = f"{photos / 'broken.jpg'}: not a photo in a known format, or damaged"
    assert (status, out, err) == (1, "", [f"polycaption: {message}"])
    lines = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert lines.pop(1) == {"image": str(photos / "broken.jpg"), "error": message, "version": 1}
    assert [len(line["captions"]) for line in lines] == [3] * 4
    expected = caption(lines[-1]["image"], method="paper", n=3)
    assert lines[-1]["captions"] == [{"text": c.text, "level": c.level, "box": list(c.box)} for c in expected]


def test_an_agent_gives_its_best_caption(run, photos, agents):
    status, out, _ = run("caption", photos / "blue.png", "--agent", agents[1], "-n", 1)
    assert status == 0
    assert json.loads(out)["captions"] == [{"text": "a blue square", "level": "whole", "box": [0, 0, 96, 64]}]


def test_explain_writes_an_overlay_or_an_array(run, photos, tmp_path):
    for name in ("heat.png", "heat.NPY"):
        assert run("explain", photos / "red.png", "--text", "a red square", "--out", tmp_path / name)[0] == 0
    assert np.load(tmp_path / "heat.NPY").shape == (8, 8)
    with Image.open(tmp_path / "heat.png") as overlay:
        assert overlay.size == (96, 64)
