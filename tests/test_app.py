"""The page in Chromium, on the real models and the shipped agents."""

import math
import re
import shutil

import pytest
from browsing import chromium, served
from playwright.sync_api import expect

from polycaption.core import Game, sample_photos

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("game")
    for name in ("cat", "motorcycle"):
        shutil.copy(sample_photos()[name], folder / f"{name}.png")
    return folder


@pytest.fixture(scope="module")
def site(folder):
    with served("--images", folder) as address, chromium() as browser:
        yield address, browser


@pytest.fixture
def page(site):
    address, browser = site
    page = browser.new_page()
    page.goto(address)
    expect(page.locator("#stage")).to_contain_text("Ready to play on 2 photos")
    yield page
    page.close()


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_step_play_a_round_and_reset(page, folder):
    stage, first = page.locator("#stage"), Game(folder).step()
    click(page, "Step")
    expect(stage).to_contain_text("Round 1, judgement 1: coco-a speaks, coco-b listens")
    expect(stage.get_by_role("img", name="cat.png")).to_be_visible()
    shown = [stage.locator(part).inner_text() for part in (".proposal", ".current", ".held")]
    assert shown == [first.proposal, first.current, first.held]
    numbers = [float(text.replace("−", "-")) for text in stage.locator(".log-p, .ratio").all_inner_texts()]
    assert numbers[:2] == pytest.approx([first.log_p_proposal, first.log_p_current], abs=0.06)
    assert math.isclose(numbers[2], first.r, abs_tol=1e-3)
    expect(stage.locator(".verdict")).to_contain_text("Accepted" if first.accepted else "Rejected")

    click(page, "Play round")
    expect(page.locator("#game-status")).to_contain_text("Round 1 finished")
    expect(page.locator("#curves .card > svg")).to_have_count(2)
    expect(page.locator("#accepted tbody tr")).to_have_count(2)
    expect(page.locator("#accepted tbody")).to_contain_text("round 1")
    click(page, "Step")
    expect(stage).to_contain_text("Round 2, judgement 1")

    click(page, "Reset")
    expect(page.locator("#game-status")).to_contain_text("No round finished")
    click(page, "Step")
    expect(stage).to_contain_text("Round 1, judgement 1")
    assert [stage.locator(part).inner_text() for part in (".proposal", ".current", ".held")] == shown


def test_a_game_on_uploads_names_the_bad_one_and_shows_names_as_text(page):
    name = "<b>${1+1}{{x}}&.png"
    with page.expect_file_chooser() as chooser:
        click(page, "Upload photos")
    chooser.value.set_files(
        [
            {"name": name, "mimeType": "image/png", "buffer": sample_photos()["coffee"].read_bytes()},
            {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"words"},
        ]
    )
    expect(page.get_by_text(re.compile(r"^\s*notes.jpg: not a photo"))).to_be_visible()
    expect(page.locator("#stage")).to_contain_text("Ready to play on 1 photo")
    expect(page.locator("#stage figcaption")).to_contain_text("1+1")
    expect(page.locator("#stage figcaption b")).to_have_count(0)


def test_an_uploaded_photo_gets_its_hierarchy_and_overlays(page):
    page.get_by_role("tab", name="Caption").click()
    page.locator("#caption-upload input[type=file]").set_input_files(sample_photos()["motorcycle"])
    overlay = page.get_by_role("img", name="GradCAM overlay")
    expect(overlay).to_be_visible()
    expect(page.locator("#chosen label")).to_have_count(5)
    expect(page.locator("#heat")).to_contain_text("Of the whole photo, with a support of")
    for level in ("global", "regional", "fine"):
        expect(page.get_by_role("img", name=f"the {level} regions")).to_be_visible()
        expect(page.locator(f"#level-{level} label").first).to_contain_text(re.compile(r"1\. \w+"))

    before, choice = overlay.get_attribute("src"), page.locator("#level-regional label").nth(1)
    choice.click()
    expect(page.locator("#heat q")).to_have_text(choice.inner_text().strip().removeprefix("2. "))
    assert overlay.get_attribute("src") != before
    expect(page.locator(".captions input:checked")).to_have_count(1)


def test_an_upload_that_is_no_photo_gets_a_message(page):
    page.get_by_role("tab", name="Caption").click()
    upload = {"name": "notes.jpg", "mimeType": "image/jpeg", "buffer": b"words"}
    page.locator("#caption-upload input[type=file]").set_input_files(upload)
    expect(page.get_by_text(re.compile(r"^\s*notes.jpg: not a photo"))).to_be_visible()
