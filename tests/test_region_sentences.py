import pytest
import torch
from drawings import drawing
from PIL import Image

from polycaption.core import caption, sample_photos
from polycaption.core._device import seeded
from polycaption.core.hbop import _pointed_at, _region_sentences
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._choosing import Candidate
from polycaption.core.hbop._detector import Detections
from polycaption.core.hbop._hierarchy import Region
from polycaption.core.hbop._phrasing import Phrasing
from polycaption.core.hbop._region_sentences import _KeepingSubject, sentences_of
from polycaption.core.hbop._scene import scene_of
from polycaption.core.hbop._support import Checker
from polycaption.core.hbop._writing import Request, Row
from polycaption.viz._overlays import patches_overlay

REGIONS = [Region("global", torch.tensor([[x, 0, x + 0.5, 1]])) for x in (0, 0.5)]


@pytest.fixture
def sentences(monkeypatch):
    """From each half's drafts and the fits of nouns there. BLIP goes on with the `endings`; zebras lack support."""

    def use(*halves, found=(), endings=("",)):
        def written(_, requests, *__):
            return [Candidate(request.opening + end, region) for region, request in requests for end in endings]

        def fits(_, nouns, region):
            return {noun: halves[REGIONS.index(region)][1].get(noun, 0.0) for noun in nouns}

        monkeypatch.setattr(_region_sentences, "written", written)
        monkeypatch.setattr(Checker, "mask_fits", fits)
        monkeypatch.setattr(Checker, "support", lambda _, claims: [5.0 * ("zebra" not in text) for text, _ in claims])
        monkeypatch.setattr(Detections, "scores", lambda _, names, __: {n: -3 if n in found else -9 for n in names})
        drafts = {region: texts for region, (texts, _) in zip(REGIONS, halves, strict=False)}
        monkeypatch.setattr(_region_sentences, "_drafts", lambda *_: drafts)
        return [(made.text, made.flag) for made in sentences_of(scene_of(drawing("red")), list(drafts), seeded(0))]

    return use


def test_a_sentence_opens_on_what_fits_the_mask_and_not_on_the_photos_subject(sentences):
    half = ["a man standing near a brick wall"], {"man": 2, "wall": 5}
    assert sentences(half, endings=[" with a zebra", " with a sign"]) == [("a brick wall with a sign", None)]


def test_a_name_may_come_from_another_regions_draft_if_it_fits_clearly_better(sentences):
    sky = ["a kite in the sky"], {"sky": 6}
    assert sentences(sky, (["a kite"], {"kite": 4, "sky": 7}))[1] == ("the sky", None)
    assert sentences(sky, (["a kite"], {"kite": 4, "sky": 5}))[1] == ("a kite", None)


def test_an_object_that_the_detector_finds_comes_before_its_setting(sentences):
    half = ["a garage with a car"], {"garage": 5, "car": 3}
    assert [sentences(half, found=found)[0][0] for found in ([], ["car"])] == ["a garage", "a car"]


def test_a_subject_that_hardly_fits_is_flagged(sentences):
    assert sentences((["a man"], {"man": 1})) == [("a man", "unsupported")]


def test_only_a_subject_that_fits_well_makes_up_for_little_support(sentences):
    flags = [sentences((["a wall"], {"wall": fit}), endings=[" with a zebra"])[0][1] for fit in (3, 8)]
    assert flags == ["unsupported", None]


def test_the_subject_stands_alone_if_nothing_well_formed_follows(sentences):
    assert sentences((["a wall"], {"wall": 5}), endings=[]) == [("a wall", None)]


def test_nothing_but_stutters_gives_no_sentence(sentences):
    assert sentences((["polo pol polo"], {"polo": 9}), ([], {})) == []


def test_a_mask_leaves_out_what_stands_in_front_and_a_thin_one_keeps_its_patches():
    wall, wire = torch.ones(30, 30, dtype=torch.bool), torch.zeros(30, 30, dtype=torch.bool)
    wall[8:, 10:20], wire[3] = False, True
    patches = [Region("global", torch.tensor([[0, 0, 1.0, 1]]), mask).mask_patches(3) for mask in (wall, wire)]
    assert [own.int().tolist() for own in patches] == [[1, 1, 1, 1, 0, 1, 1, 0, 1], [1, 1, 1, 0, 0, 0, 0, 0, 0]]


def test_the_app_lights_the_patches_that_blip_got():
    region = Region("global", torch.tensor([[0, 0, 1.0, 1]]), torch.tensor([[True, False]] * 2))
    white = Image.new("RGB", (40, 40), "white")
    lit = [
        patches_overlay(white, region, 2, of_mask).getpixel((30, 10)) == (255, 255, 255) for of_mask in (False, True)
    ]
    assert lit == [True, False]


@pytest.mark.parametrize(
    ("width", "mask", "flags", "expected"),
    [
        (0.6, torch.ones(4, 4), [None], "by mask"),
        (0.1, torch.ones(4, 4), [None], "by box"),
        (0.6, None, [None], "by box"),
        (0.6, torch.ones(4, 4), ["unsupported"], "by box"),
        (0.6, torch.ones(4, 4), [], "by box"),
    ],
)
def test_a_large_thing_that_is_pointed_at_goes_by_its_mask_if_that_holds(monkeypatch, width, mask, flags, expected):
    scene, region = scene_of(drawing("red")), Region("regional", torch.tensor([[0, 0, width, 1]]), mask)
    monkeypatch.setattr(_pointed_at, "sentences_of", lambda *_: [scene.caption("by mask", flag=f) for f in flags])
    monkeypatch.setattr(_pointed_at, "box_captions", lambda *_: [scene.caption("by box")])
    assert _pointed_at.caption_of(scene, region, seeded(0)).text == expected


@pytest.mark.real
@pytest.mark.parametrize(
    ("so_far", "likely", "expected"),
    [
        ("the snow", ["##board", "shovel", "with"], "with"),
        ("the snow", ["man", "falling"], "falling"),
        ("the snow on a", ["hill", "with"], "hill"),
    ],
)
def test_no_word_changes_the_subject_into_another(so_far, likely, expected):
    model = blip()
    row = Row(Request(torch.zeros(1), "", 0.0, opening="the snow"), [], model.token_ids(so_far))
    logits = torch.zeros(1, model.tokenizer.get_vocab_size())
    logits[0, list(map(model.tokenizer.token_to_id, likely))] = torch.arange(len(likely), 0.0, -1)
    assert model.pieces(_KeepingSubject(Phrasing(0.0)).choose(model, [row], logits, torch.zeros(1))) == [expected]


@pytest.mark.real
def test_the_table_around_a_cup_is_described_as_a_table():
    hierarchy = caption(sample_photos()["coffee"], every_region=True)
    widest = max((item for item in hierarchy if item.level != "fine"), key=lambda item: item.box[2] - item.box[0])
    assert "table" in widest.text.split()[:3]
