"""The page around the tabs, and serving it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from polycaption.core._errors import PolycaptionError
from polycaption.core._samples import SAMPLES
from polycaption.viz._caption_tab import caption_tab
from polycaption.viz._game_tab import game_tab

_HEADER = """<header class="masthead"><h1>Polycaption</h1>
<p>Captioning agents that teach each other, and several different captions for one photo.</p></header>"""


class _Page(gr.Blocks):
    def launch(self, *args: Any, **options: Any) -> Any:
        """Gradio takes a page's look at launch. Set here, it holds whoever launches the page."""
        look = {
            "theme": gr.themes.Default(
                primary_hue="indigo", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
            ),
            "css_paths": Path(__file__).with_name("page.css"),
            "footer_links": [],
            "run_history": False,
            "ssr_mode": False,
        }
        return super().launch(*args, **{**look, **options})


def page(game_photos: Sequence[Path]) -> gr.Blocks:
    with _Page(title="Polycaption", fill_width=True, analytics_enabled=False, delete_cache=(3600, 86400)) as blocks:
        gr.HTML(_HEADER, padding=False)
        with gr.Tab("Game"):
            game_tab(blocks, game_photos)
        with gr.Tab("Caption"):
            caption_tab()
        credits = "; ".join(f"{name}: {sample.credit}" for name, sample in SAMPLES.items())
        gr.HTML(f'<p class="credits">Sample photos. {credits}.</p>', padding=False)
    return blocks


def serve(blocks: gr.Blocks, host: str, port: int, *, browser: bool) -> None:
    try:
        _, address, _ = blocks.launch(
            server_name=host, server_port=port, inbrowser=browser, quiet=True, prevent_thread_lock=True
        )
    except OSError as error:
        raise PolycaptionError(f"cannot listen on {host}:{port}; choose another --port or --host") from error
    print(f"Polycaption is at {address} (Ctrl+C stops it)", flush=True)
    blocks.block_thread()
