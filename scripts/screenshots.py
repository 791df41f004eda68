"""Take the README's pictures of the running app: python scripts/screenshots.py ADDRESS FOLDER"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import expect, sync_playwright


def main(address: str, folder: Path) -> None:
    expect.set_options(timeout=300_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1200, "height": 640})
        page.goto(address)
        expect(page.locator("#stage")).to_contain_text("Ready to play")
        for _ in range(25):  # to coco-b's first proposal, about the cat
            page.get_by_role("button", name="Step").click()
        expect(page.locator("#stage")).to_contain_text("judgement 25:")
        page.wait_for_timeout(1000)
        page.screenshot(path=folder / "game.png")

        page.get_by_role("tab", name="Caption").click()
        page.locator("#samples img").nth(1).click()
        expect(page.get_by_role("img", name="GradCAM overlay")).to_be_visible()
        page.wait_for_timeout(1000)
        page.screenshot(path=folder / "caption.jpg", full_page=True, quality=85)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
