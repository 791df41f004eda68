import pytest
import torch
from drawings import drawing

from polycaption.core import caption, sample_photos
from polycaption.core._device import seeded
from polycaption.core.hbop import _tags
from polycaption.core.hbop._choosing import Candidate
from polycaption.core.hbop._detector import Detections
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._scene import scene_of
from polycaption.core.hbop._support import Checker
from polycaption.core.hbop._tags import names_in, tags_of

REGIONS = [Region("fine", torch.tensor([[x, 0, x + 0.5, 1]])) for x in (0, 0.5)]


@pytest.fixture
def tags(monkeypatch):
    """From BLIP's one text and the detector's scores in the left and right half. Support is 0 unless given."""

    def use(text, *found, said=(), **support):
        def cosines(_, claims):
            return (torch.tensor([support.get(name, 0.0) for name, _ in claims]),) * 2

        monkeypatch.setattr(_tags, "written", lambda *_: [Candidate(text, REGIONS[0])])
        monkeypatch.setattr(Checker, "cosines", cosines)
        monkeypatch.setattr(
            Detections, "scores", lambda _, names, region: {n: found[REGIONS.index(region)].get(n, -9) for n in names}
        )
        made = tags_of(scene_of(drawing("red")), REGIONS, said, seeded(0))
        return [(REGIONS.index(tag._region), tag.text, tag.flag) for tag in made]

    return use


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("a dog with a red ball", ["dog", "ball", "red ball"]),
        ("an orange on a black and white plate", ["orange", "plate", "white plate"]),
        ("spoon", ["spoon"]),
        ("fork silver", []),
        ("baggage luggage", []),
    ],
)
def test_names_are_things_and_never_a_stutter_or_a_colour(text, names):
    assert list(names_in(text)) == names


def test_a_region_gets_the_name_that_is_found_there_whichever_caption_had_it(tags):
    assert tags("a dog with a ball", {"dog": -2, "ball": -3}, {"ball": -1}) == [(1, "ball", None), (0, "dog", None)]


def test_a_name_may_come_from_a_larger_region(tags):
    assert tags("a cup", {"handle": -2}, {"handle": -3}, said=["a mug with a handle"]) == [(0, "handle", None)]


def test_a_thing_is_named_once_in_either_number(tags):
    assert tags("a red ball near some balls", {"balls": -3}, {"red ball": -1}) == [(1, "red ball", None)]


@pytest.mark.parametrize(("score", "expected"), [(-1.8, "ball"), (-1.0, "red ball")])
def test_a_second_word_must_earn_its_place(tags, score, expected):
    assert tags("a red ball", {"ball": -2, "red ball": score}, {}) == [(0, expected, None)]


@pytest.mark.parametrize(("support", "flag"), [(2.0, "unsupported"), (9.0, None)])
def test_support_can_save_a_name_that_the_detector_hardly_finds(tags, support, flag):
    assert tags("the snow", {"snow": -6}, {}, snow=support) == [(0, "snow", flag)]


def test_nothing_but_stutters_gives_no_tag(tags):
    assert tags("umbrella multi", {"umbrella": 0}, {}) == []


@pytest.mark.real
def test_the_spoon_beside_a_cup_is_tagged_as_one():
    hierarchy = caption(sample_photos()["coffee"], every_region=True)
    boxes = [tag.box for tag in hierarchy if tag.level == "fine" and tag.text.endswith("spoon")]
    assert [x0 < 360 < x1 and y0 < 280 < y1 for x0, y0, x1, y1 in boxes] == [True]
