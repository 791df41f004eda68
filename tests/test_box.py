import json

import pytest
from drawings import drawing

from polycaption.core import PolycaptionError, caption
from polycaption.core.hbop import _box, _naming, _support
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._choosing import Candidate
from polycaption.core.hbop._detector import Detections
from polycaption.core.hbop._support import Checker
from polycaption.core.hbop._writing import write_rows

DOG = "a dog on a lawn"


@pytest.fixture
def blip_writes(monkeypatch):
    """Set BLIP's captions of a box, of its crop and from guesses, and the fit of each noun, which is 1 unless given.

    The detector has the scores `found`, and finds nothing else.
    """

    def use(own, of_crop=(), guessed=(), found=None, **fit):
        found = found or {}

        def written(_, asked, *__):
            kinds = zip(dict.fromkeys(region for region, _ in asked), (own, of_crop, guessed), strict=True)
            return [Candidate(text, region) for region, texts in kinds for text in texts]

        monkeypatch.setattr(_box, "written", written)
        monkeypatch.setattr(_naming, "close_fits", lambda nouns, *_: {noun: fit.get(noun, 1.0) for noun in nouns})
        monkeypatch.setattr(Checker, "fits", lambda _, nouns, __: {noun: fit.get(noun, 1.0) for noun in nouns})
        monkeypatch.setattr(Detections, "scores", lambda _, names, region: {n: found.get(n, -9.0) for n in names})
        monkeypatch.setattr(_support, "_cosine", lambda a, b: float(a == b or {a, b} == {"dog", "hound"}))
        monkeypatch.setattr(Checker, "support", lambda _, claims: [9.04] * len(claims))

    return use


def texts_of_box(n):
    return [item.text for item in caption(drawing("red"), box=(0, 0, 90, 60), n=n)]


def test_a_box_is_captioned_alone_and_cut_to_the_photo(run, photos, blip_writes):
    blip_writes([DOG])
    status, out, _ = run("caption", photos / "red.png", "--box", "[50, 20, 200, 60]")
    assert status == 0
    assert json.loads(out)["captions"] == [{"text": DOG, "level": "regional", "box": [50, 20, 96, 60], "support": 9.0}]
    assert [item.flag for item in caption(photos / "red.png", box=(30, 20, 40, 30), n=3)] == ["featureless"]


@pytest.mark.parametrize(
    ("fit", "expected"),
    [
        ({"ball": 0.9}, DOG),
        ({"ball": 2.0, "cat": 1.5}, f"{DOG}, and a red ball"),
        ({"ball": 2.0, "cat": 2.5}, f"{DOG}, and a cat"),
        ({"ball": 4.0}, "a red ball"),
        ({"lawn": -2.0}, "a dog"),
        ({"dog": -1.5}, DOG),
        ({"dog": -2.5}, "a lawn"),
        ({"dog": -0.5, "lawn": 4.0}, DOG),
        ({"dog": -2.5, "ball": 2.0}, "a lawn, and a red ball"),
        ({"dog": -3.0, "lawn": -4.0, "ball": -2.5, "cat": -2.5}, "a dog"),
        ({"dog": -3.0, "lawn": -4.0, "ball": -1.5, "cat": -2.5}, "a dog, and a red ball"),
        ({"dog": -3.0, "lawn": -4.0, "ball": -0.5, "cat": -2.5}, "a red ball"),
    ],
)
def test_a_box_says_the_things_that_fit_it(blip_writes, fit, expected):
    blip_writes([DOG], ["a cat and a dog", "a dog with a red ball"], **fit)
    assert texts_of_box(1) == [expected]


@pytest.mark.parametrize(
    ("own", "fit", "expected"),
    [
        (DOG, {"hound": 2.5}, DOG),
        (DOG, {"hound": 2.5, "ball": 2.0}, f"{DOG}, and a ball"),
        ("two dogs", {"hound": 2.5}, "two dogs"),
        ("a dog and a hound", {"hound": 1.5}, "a dog"),
        ("two dogs and a hound", {"hound": 1.5}, "two dogs"),
        ("people and a person", {}, "people"),
        ("a dog and a dog bed", {}, "a dog"),
        ("a dog and a dog bed", {"bed": 2.5}, "a dog and a dog bed"),
        ("a dog toy dog on a lawn", {}, "a dog toy on a lawn"),
        ("a dog, a cat, and a kite", {"kite": -2.0}, "a dog and a cat"),
    ],
)
def test_a_box_says_each_thing_once(blip_writes, own, fit, expected):
    blip_writes([own], ["a hound with a ball"], **fit)
    assert texts_of_box(1) == [expected]


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ({"dog": -2.0}, "a dog"),
        ({"dog": -2.0, "lawn": -3.0}, DOG),
        ({"ball": -2.0}, "a red ball"),
        ({"dog": -4.0, "ball": -3.0}, "a dog, and a red ball"),
        ({"dog": -2.0, "ball": -1.0}, "a dog"),
        ({"dog": -2.0, "ball": 0.5}, "a dog, and a red ball"),
        ({"dog": -2.0, "surfboard": 1.0}, "a surfboard"),
        ({"dog": -4.0, "wave": 0.0}, "a dog"),
        ({"dog": -6.0, "lawn": -11.0}, "a dog"),
    ],
)
def test_a_box_says_what_the_detector_finds_in_it(blip_writes, found, expected):
    blip_writes([DOG], ["a dog with a red ball"], ["a surfboard on a wave"], found)
    assert texts_of_box(1) == [expected]


def test_a_thing_that_was_cut_from_the_caption_can_come_back(blip_writes):
    blip_writes(["a surfer and a surfboard rider"], ["a surfboard"], found={"surfer": -4.0, "surfboard": 0.0})
    assert texts_of_box(1) == ["a surfboard"]


@pytest.mark.parametrize("found", [{}, {"tray": -4.0, "food": -3.5, "pizza": -3.8}])
def test_a_wide_word_does_not_keep_the_exact_one_out(blip_writes, found):
    blip_writes(["a tray of food"], ["a pizza"], found=found, tray=0.5, food=1.5)
    assert texts_of_box(1) == ["a tray of food, and a pizza"]


def test_a_caption_that_was_cut_off_after_a_colour_loses_it(blip_writes):
    blip_writes(["a dog with a ball in a black"])
    assert texts_of_box(1) == ["a dog with a ball"]


def test_siglip_decides_between_two_things_that_the_detector_finds_alike(blip_writes):
    blip_writes([DOG], ["a cat and a ball"], found={"cat": -2.0, "ball": -2.1}, ball=4.0)
    assert texts_of_box(1) == ["a ball"]


def test_the_guesses_are_the_exact_words_that_the_detector_finds_and_that_can_follow_a(blip_writes, monkeypatch):
    blip_writes([], found={"with": 3.0, "##s": 2.0, "animal": 1.5, "shirt": 1.0, "circle": 0.0, "cat": -1.0})
    rows = []

    def written(encoded, asked, chooser, generator):
        rows.extend(write_rows(blip(), encoded, [request for _, request in asked], chooser, generator))
        return []

    monkeypatch.setattr(_box, "written", written)
    assert [item.flag for item in caption(drawing("red"), box=(0, 0, 90, 60))] == ["unsupported"]
    assert [blip().text_of(row.written[:2]) for row in rows if row.request.opening] == ["a shirt", "a circle"]


def test_one_of_a_crowd_is_no_new_thing(blip_writes):
    blip_writes(["a crowd of people"], ["a person"], person=2.5)
    assert texts_of_box(1) == ["a crowd of people"]


@pytest.mark.parametrize(("cat", "expected"), [(0.5, ("a cat", None)), (-0.5, (DOG, "unsupported"))])
def test_a_caption_of_which_nothing_fits_the_box_is_dropped_or_flagged(blip_writes, cat, expected):
    blip_writes([DOG, "a cat"], dog=-0.5, lawn=-0.5, cat=cat)
    assert [(item.text, item.flag) for item in caption(drawing("red"), box=(0, 0, 90, 60), n=2)] == [expected]


@pytest.mark.parametrize(("dog", "flag"), [(1.0, None), (-0.5, "unsupported")])
def test_little_support_is_a_fault_only_if_a_thing_does_not_fit(blip_writes, monkeypatch, dog, flag):
    blip_writes([DOG], dog=dog)
    monkeypatch.setattr(Checker, "support", lambda _, claims: [2.0] * len(claims))
    assert [item.flag for item in caption(drawing("red"), box=(0, 0, 90, 60))] == [flag]


def test_the_captions_of_a_box_differ_after_the_first_is_cut(blip_writes):
    blip_writes([DOG, DOG, "a dog", "a puppy", "a pet"], lawn=-2.0)
    assert texts_of_box(2) == ["a dog", "a puppy"]


def test_every_caption_of_a_box_loses_what_is_not_in_it(blip_writes):
    blip_writes([DOG, "a dog in a field with a kite"], dog=-3.0, kite=-3.0)
    assert texts_of_box(2) == ["a lawn", "a field"]


def test_a_box_whose_captions_all_loop_gets_that_of_its_crop(photos, blip_writes):
    blip_writes([], [DOG, "a puppy"])
    (only,) = caption(photos / "red.png", box=(10, 10, 80, 50), n=2)
    assert (only.text, only.box, only.flag) == (DOG, (10, 10, 80, 50), None)


def test_a_box_outside_one_photo_fails_that_photo_alone(run, photos):
    drawing("red", size=(400, 300)).save(photos / "large.png")
    status, out, err = run("caption", photos / "red.png", photos / "large.png", "--box", "100,0,350,250")
    assert err == [f"polycaption: {photos / 'red.png'}: the box 100,0,350,250 covers none of its 96 × 64 pixels"]
    assert (status, ["captions" in json.loads(line) for line in out.splitlines()]) == (1, [False, True])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"box": (10, 10, 5, 20)}, "with X0 below X1"),
        ({"box": (0, 0, float("nan"), 20)}, "with X0 below X1"),
        ({"box": (0, 0, 5)}, "must be X0,Y0,X1,Y1"),
        ({"box": (0.1, 0.1, 0.6, 0.6)}, "covers none of its 96 × 64 pixels"),
        ({"box": (0, 0, 5, 5), "method": "paper"}, "a box is one region"),
        ({"box": (0, 0, 5, 5), "agent": "coco-a"}, "give it no method or regions"),
    ],
)
def test_boxes_that_make_no_sense(options, message):
    with pytest.raises(PolycaptionError, match=message):
        caption(drawing("red"), **options)
