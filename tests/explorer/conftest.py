"""The app runs in this process, on the tiny models, so that tests can watch and hold up the engine."""

from contextlib import ExitStack

import pytest
from browsing import Tab, chromium
from drawings import drawing

from polycaption.viz._page import page
from polycaption.viz._visitors import Offer


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def table(tmp_path_factory):
    """The photos that the app plays on."""
    folder = tmp_path_factory.mktemp("table")
    for colour in ("red", "green", "blue", "yellow"):
        drawing(colour, 99).save(folder / f"{colour}.png")
    return sorted(folder.iterdir())


@pytest.fixture(scope="package")
def app(agents, table):
    blocks = page(Offer(table, agents))
    blocks.launch(server_name="127.0.0.1", quiet=True, prevent_thread_lock=True)
    yield blocks
    blocks.close()


@pytest.fixture
def visit(browser, request):
    """A new visitor's tab. No script may fail, and nothing may be asked of another host."""
    faults = []
    with ExitStack() as stack:

        def visit(name="game", query="agents=ann,bob", *, address=None, context=None, wait=True, **options):
            if address is None:
                app = request.getfixturevalue("app")
                address = app.local_url
                stack.callback(app.visitors.dismiss, 0)
            context = context or stack.enter_context(browser.new_context(**options))
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("request", lambda r: r.url.startswith((address, "blob:", "data:")) or faults.append(r.url))
            page.goto(f"{address}?tab={name}&{query}")
            return Tab(page, name).idle() if wait else Tab(page, name)

        yield visit
    assert faults == []
