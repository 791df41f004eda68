"""The app, and Chromium to look at it."""

import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)
_SLOW = 400_000  # a first run downloads the models


@contextmanager
def served(*flags, command=None):
    """In a process of its own, as a user starts it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    arguments = [command or Path(sys.executable).with_name("polycaption"), "app", "--no-browser", "--port", str(port)]
    with subprocess.Popen([*arguments, *flags], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert f"127.0.0.1:{port}" in server.stdout.readline()
            yield f"http://127.0.0.1:{port}/"
        finally:
            server.terminate()


@contextmanager
def chromium():
    installed = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=installed, args=["--disable-gpu", "--disable-quic"])


def eventually(condition, seconds=60):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def upload(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


class Tab:
    """One tab of the app on a page. Each action waits until all its results are there, unless told not to."""

    def __init__(self, page, name):
        self.page, self.root = page, page.locator(f"#{name}")

    def __call__(self, selector):
        return self.root.locator(selector)

    def idle(self):
        expect(self.root).to_have_attribute("aria-busy", "false", timeout=_SLOW)
        return self

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True).first

    def click(self, what, wait=True):
        (self.button(what) if isinstance(what, str) else what).click()
        return self.idle() if wait else self

    def field(self, label):
        return self.root.get_by_label(label, exact=True)

    def fill(self, label, value):
        self.field(label).fill(str(value))
        if self.field(label).get_attribute("type") in (None, "number"):
            self.field(label).press("Enter")
        return self.idle()

    def upload(self, button, files, wait=True):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        with self.page.expect_response(lambda r: "component_server" in r.url and '"path"' in r.request.post_data):
            chooser.value.set_files(files)
        return self.idle() if wait else self

    def download(self, button):
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.path()

    def texts(self, selector):
        return [text.strip() for text in self(selector).all_text_contents()]

    def numbers(self, selector):
        return [float(text.replace("−", "-")) for text in self.texts(selector)]
