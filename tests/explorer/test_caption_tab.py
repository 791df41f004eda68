import io
import json
import threading

import pytest
import torch
from browsing import Tab, upload
from drawings import drawing
from PIL import Image
from playwright.sync_api import expect

from polycaption.core import caption, sample_photos
from polycaption.core.hbop import _grounded, _scene
from polycaption.core.hbop._blip import Blip
from polycaption.core.hbop._masks import Masks
from polycaption.core.metrics._diversity import diversity

COFFEE = sample_photos()["coffee"]
CHOSEN = "[data-panel=chosen] .text"


@pytest.fixture(autouse=True)
def masks(monkeypatch):
    """The tiny SAM finds one mask in any photo. These are two large ones, and six small ones within them."""
    corners = [(0, 0, 9, 20), (10, 0, 20, 18), *((x, y, x + 3, y + 3) for x in (2, 13) for y in (1, 7, 13))]
    pixels = torch.zeros(len(corners), 20, 20, dtype=torch.bool)
    for mask, (x0, y0, x1, y1) in zip(pixels, corners, strict=True):
        mask[y0:y1, x0:x1] = True
    found = Masks(pixels=pixels, boxes=torch.tensor(corners) / 20, scores=torch.linspace(1, 0.9, len(corners)))
    monkeypatch.setattr(_scene, "segment", lambda features: found)
    _scene.forget_scenes()
    yield
    _scene.forget_scenes()


def png(image, **options):
    image.save(content := io.BytesIO(), "PNG", **options)
    return content.getvalue()


def pictures(tab):
    return [image.get_attribute("src") for image in tab(".viewer img, .twins img").all()]


def test_a_region_has_its_mask_patches_caption_and_heat_and_a_word_its_own(visit):
    tab = visit("caption", "method=paper")
    assert tab.texts(CHOSEN) == [item.text for item in caption(COFFEE, method="paper")]
    assert sorted(tab.texts(".tree .text")) == sorted(
        c.text for c in caption(COFFEE, method="paper", every_region=True)
    )
    assert tab(".tree ul ul").count()
    before, node = pictures(tab), tab(".tree .item").last
    region = pictures(tab.click(node))
    assert tab.texts(".sentence") == [node.locator(".text").inner_text().strip()]
    assert (len(region), region[0] == before[0], region[2] == before[2]) == (3, False, False)
    word = pictures(tab.click(tab(".sentence button").nth(1)))
    assert [a == b for a, b in zip(region, word, strict=True)] == [True, True, False]


@pytest.mark.parametrize("width", [400, 1400])
def test_a_click_means_the_same_point_at_any_size(visit, monkeypatch, width):
    points, region_at = [], _scene.Scene.region_at
    monkeypatch.setattr(_scene.Scene, "region_at", lambda scene, *xy: points.append(xy) or region_at(scene, *xy))
    tab = visit("caption", viewport={"width": width, "height": 900})
    box = tab(".viewer img").bounding_box()
    tab(".viewer img").click(position={"x": box["width"] / 4, "y": box["height"] * 0.8})
    assert "The thing that you chose" in tab.idle().texts(".about")[0]
    for key in ("ArrowRight", "Enter"):
        tab(".viewer").press(key)
    tab.idle()
    assert points == [pytest.approx((0.25, 0.8), abs=0.01), pytest.approx((0.29, 0.8), abs=0.01)]
    assert tab.root.evaluate("root => root.scrollWidth <= root.clientWidth")


def test_any_sentence_is_shown_as_text_with_its_heat_map(visit):
    tab = visit("caption").fill("Any sentence", "a <b>red</b> cat")
    assert (tab.texts(".sentence"), tab(".sentence b").count()) == (["a <b>red</b> cat"], 0)
    expect(tab.root.get_by_role("img", name="Heat map", exact=True)).to_be_visible()
    assert tab.fill("Any sentence", "?!").texts(".twins .problem") == ["the text to explain has no words"]


def test_settings_change_the_result_without_sam_or_the_encoder(visit, monkeypatch):
    tab = visit("caption", "method=paper")
    for owner, name in ((_scene, "features_of"), (_scene, "segment"), (Blip, "embed")):
        monkeypatch.setattr(owner, name, None)
    assert len(tab.fill("Captions", 3).texts(CHOSEN)) == 3
    assert tab.fill("Clusters K", 1)("[data-level=regional]").count() == 1
    assert tab.fill("NMS threshold", 1).fill("Top-k masks", 4)("[data-level=global]").count() == 4
    assert tab.fill("NMS threshold", 0)("[data-level=global]").count() == 2
    assert tab.click(tab.field("global"))("[data-level=global]").count() == 0
    assert tab(".problem").count() == 0
    assert visit("caption", tab.page.url.partition("?")[2]).texts(CHOSEN) == tab.texts(CHOSEN)


def test_methods_and_own_captions_stand_side_by_side(visit):
    tab = visit("caption")
    tab.field("Your own captions").fill("a red cat\n\na blue dog")
    tab.click("Compare mine").click(tab.field("nucleus"))
    texts = [item.text for item in caption(COFFEE, method="nucleus")]
    assert tab.texts(".rivals h3") == ["grounded", "nucleus", "yours"]
    assert (tab.texts("[data-method=nucleus] .text"), tab("[data-method=nucleus] img").count()) == (texts, 5)
    assert tab.numbers("[data-method=nucleus] dd") == pytest.approx(list(diversity(texts).values()), abs=0.006)
    assert tab.texts("[data-method=yours] .text") == ["a red cat", "a blue dog"]


def test_the_first_caption_comes_before_the_masks_and_dropped_ones_are_listed(visit, monkeypatch):
    go_on, segment = threading.Event(), _scene.segment
    monkeypatch.setattr(_scene, "segment", lambda features: go_on.wait(60) and segment(features))
    monkeypatch.setattr(_grounded._Choice, "_least", property(lambda choice: choice._support[choice._first]))
    tab = visit("caption", wait=False)
    expect(tab(".status")).to_contain_text("Finding regions")
    assert (len(tab.texts(CHOSEN)), tab(".tree").count()) == (1, 0)
    go_on.set()
    dropped = tab.idle().texts("[data-panel=dropped] .text")
    assert dropped
    assert "does not bear it out" in tab.click(tab("[data-panel=dropped] .item").first).texts(".about")[0]


def test_an_upload_arrives_raw_and_clears_the_old_results(visit, tmp_path):
    tab, exif = visit("caption", permissions=["clipboard-read", "clipboard-write"]), Image.Exif()
    exif[0x0112] = 6
    tab.fill("Any sentence", "the old sentence")
    turned = png(drawing("red").transpose(Image.Transpose.ROTATE_90), exif=exif)
    tab.upload("Upload photos", [upload("мой кот.JPG", turned)])
    expected = caption(drawing("red"))
    assert tab.texts(".sentence") == [expected[0].text]
    stored = json.loads(tab.download("Download JSON").read_text())
    assert stored == {
        "image": "мой кот.JPG",
        "captions": [c._as_json() | {"box": list(c.box)} for c in expected],
        "version": 1,
    }
    assert Image.open(tab.download("Download the picture")).width == 1280
    tab.click("Copy")
    assert tab.page.evaluate("navigator.clipboard.readText()") == expected[0].text

    tab.upload("Upload photos", [upload("empty.png", b"")])
    assert (tab.texts(".notice span"), tab.texts(".file")) == (["empty.png: the file is empty"], ["мой кот.JPG"])
    tab.upload("Upload photos", [upload("dot.png", png(Image.new("RGB", (1, 1))))])
    assert tab.texts(CHOSEN) == ["a plain, featureless picture"]


def test_too_large_an_upload_is_refused_before_it_is_sent(visit, tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as file:
        file.truncate(201 * 10**6)
    tab = visit("caption")
    with tab.page.expect_file_chooser() as chooser:
        tab.button("Upload photos").click()
    chooser.value.set_files(tmp_path / "huge.jpg")
    expect(tab(".notice")).to_contain_text("huge.jpg: is larger than 200 MB")


def test_several_uploads_give_one_file_and_one_goes_to_the_game(visit, photos):
    (photos / "bad.jpg").write_text("words")
    tab = visit("caption").upload("Upload photos", sorted(photos.iterdir()))
    bad, *lines = map(json.loads, tab.download("Download one file").read_text().splitlines())
    assert bad["error"].startswith("bad.jpg: not a photo")
    assert [line["captions"][0]["text"] for line in lines] == [caption(photos / li["image"])[0].text for li in lines]
    assert len(lines) == 4
    tab.click(tab("[data-panel=batch] .item").last).click("Send to the game", wait=False)
    expect(Tab(tab.page, "game")(".table figcaption")).to_have_text("yellow.png")
