"""Record the README's animations from the running app: python scripts/animations.py ADDRESS FOLDER"""

import io
import shutil
import sys
from pathlib import Path

from PIL import Image
from playwright.sync_api import Locator, Page, sync_playwright


def frame(page: Page, tab: str, top: str, height: int, *clicks: Locator) -> Image.Image:
    for control in (*clicks, None):
        page.wait_for_selector(f"#{tab}[aria-busy=false]", timeout=600_000)
        if control:
            control.click()
    page.mouse.move(0, 0)
    page.wait_for_timeout(600)
    box = page.locator(top).bounding_box()
    assert box
    area = page.screenshot(clip={"x": box["x"] - 6, "y": box["y"] - 6, "width": box["width"] + 12, "height": height})
    return Image.open(io.BytesIO(area)).convert("RGB")


def save(frames: list[Image.Image], path: Path) -> None:
    frames[0].save(path, save_all=True, append_images=frames[1:], duration=2200, loop=0, quality=80)


def main(address: str, folder: Path) -> None:
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 1500})
        page.goto(address)
        step, whole_round = (page.get_by_role("button", name=name, exact=True) for name in ("Step", "Play round"))
        moves = [[], [step], [step] * 3, [step] * 21, [step] * 3, [step] * 3, [whole_round]]
        save([frame(page, "game", "#game .bar", 860, *clicks) for clicks in moves], folder / "game.webp")

        page.goto(f"{address}?tab=caption&sample=coffee")
        regions, words = page.locator(".tree .item"), page.locator(".sentence button")
        moves = [[], [words.last], *([regions.nth(n)] for n in range(5))]
        save([frame(page, "caption", ".study", 900, *clicks) for clicks in moves], folder / "hierarchy.webp")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
