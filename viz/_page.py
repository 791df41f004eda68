"""The page around the tabs, and serving it."""

import os
import signal
import threading
from pathlib import Path
from typing import Any

import gradio as gr

from polycaption.core._errors import PolycaptionError
from polycaption.core._samples import SAMPLES, UNSEEN
from polycaption.viz._html import drawn
from polycaption.viz._route import caption_route
from polycaption.viz._uploads import MOST_BYTES, MOST_FILES, private_folder
from polycaption.viz._visitors import Offer, Visitors, tab_kinds

_STATIC = Path(__file__).with_name("static")
_TABS = ("game", "caption", "results")


class _Page(gr.Blocks):
    visitors: Visitors

    def launch(self, *args: Any, **options: Any) -> Any:
        """Gradio takes these at launch. Set here, they hold whoever launches the page."""
        ours = {
            "theme": gr.themes.Default(
                primary_hue="indigo", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
            ),
            "css_paths": sorted(_STATIC.glob("*.css")),
            "footer_links": [],
            "max_file_size": MOST_BYTES,
            "run_history": False,
            "ssr_mode": False,
        }
        # Gradio starts by calling itself, which it would do through a proxy.
        own = options.get("server_name") or os.environ.get("GRADIO_SERVER_NAME")
        others = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        if others != "*":
            os.environ["no_proxy"] = ",".join(filter(None, [others, "localhost", "127.0.0.1", own]))
        return super().launch(*args, **{**ours, **options})


def page(offer: Offer) -> _Page:
    private_folder()
    visitors = Visitors(offer)

    def act(request: object) -> dict[str, Any]:
        return visitors.answer(request)

    script = (_STATIC / "page.js").read_text(encoding="utf-8")
    with _Page(title="Polycaption", fill_width=True, analytics_enabled=False) as blocks:
        gr.HTML(drawn("parts", "masthead"), padding=False)
        for name in _TABS:
            with gr.Tab(name.title(), id=name, render_children=True):
                frame = drawn(name, "frame", most_bytes=MOST_BYTES, most_files=MOST_FILES)
                gr.HTML(frame, js_on_load=script, server_functions=[act], apply_default_css=False, padding=False)
        gr.HTML(drawn("parts", "credits", samples=SAMPLES | UNSEEN), padding=False)
        caption_route()
    blocks.visitors = visitors
    return blocks


def serve(blocks: _Page, host: str, port: int, *, browser: bool) -> None:
    try:
        _, address, _ = blocks.launch(
            server_name=host, server_port=port, inbrowser=browser, quiet=True, prevent_thread_lock=True
        )
    except OSError as error:
        raise PolycaptionError(f"cannot listen on {host}:{port}; choose another --port or --host") from error
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the uploads are removed then too
    print(f"Polycaption is at {address} (Ctrl+C stops it)", flush=True)
    threading.Thread(target=tab_kinds).start()
    try:
        blocks.block_thread()
    finally:
        blocks.visitors.dismiss(0)
