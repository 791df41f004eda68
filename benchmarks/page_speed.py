"""How soon the page is up, and how soon it answers, from the browser's event to the changed page."""

import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from statistics import median

from playwright.sync_api import Page, sync_playwright

_PORT, _TIMES = 7879, 8
# Milliseconds until the tab shows its first answer, and until nothing more is coming.
_TIMER = """([tab, selector, value]) => new Promise((resolve) => {
  const root = document.getElementById(tab), control = root.querySelector(selector), start = performance.now();
  let first;
  const observer = new MutationObserver((changes) => {
    if (changes.some((change) => change.target !== root)) first ??= performance.now() - start;
    if (root.getAttribute("aria-busy") === "false") observer.disconnect(), resolve([first, performance.now() - start]);
  });
  if (value === null) control.click();
  else Object.assign(control, { value }).dispatchEvent(new Event("input", { bubbles: true }));
  observer.observe(root, { subtree: true, childList: true, attributes: true, characterData: true });
})"""


def idle(page: Page, tab: str) -> None:
    page.wait_for_selector(f"#{tab}[aria-busy=false]", timeout=600_000)


def measure(page: Page, tab: str, name: str, control: Callable[[int], tuple[str, int | None]]) -> None:
    first, last = zip(*(page.evaluate(_TIMER, [tab, *control(n)]) for n in range(_TIMES)), strict=True)
    print(f"| {name} | {median(first):.0f} ({max(first):.0f}) | {median(last):.0f} ({max(last):.0f}) |", flush=True)


def walk(page: Page) -> None:
    page.get_by_role("button", name="Step", exact=True).click()
    idle(page, "game")
    print("| action | first answer, ms: median (worst) | all results |\n| --- | --- | --- |")
    measure(page, "game", "a step", lambda n: ("[data-action=step]", None))
    measure(page, "game", "selecting a photo", lambda n: (f".thumb[data-value='{n % 2}']", None))
    measure(page, "game", "the temperature", lambda n: ("[data-set=temperature]", 2 + n))
    page.get_by_role("tab", name="Caption").click()
    idle(page, "caption")
    measure(
        page, "caption", "selecting a caption", lambda n: (f"[data-panel=chosen] .item:nth-child({5 - n % 5})", None)
    )
    measure(page, "caption", "selecting a word", lambda n: (f".sentence button[data-value='{n % 5}']", None))
    measure(page, "caption", "the slider K", lambda n: ("[data-set=clusters]", (5 + n) % 12 + 1))


def main() -> None:
    command = [sys.executable, "-m", "polycaption.cli", "app", "--no-browser", "--port", str(_PORT)]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout and server.stdout.readline()
                page.goto(f"http://127.0.0.1:{_PORT}")
                page.wait_for_selector("#game")
                print(f"the page is up after {time.perf_counter() - start:.1f} s")
                idle(page, "game")
                print(f"the agents have their first captions after {time.perf_counter() - start:.1f} s")
                walk(page)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
