"""Pictures of the engine's results, and the page. Only `build_app` is public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import gradio as gr

__all__ = ["build_app"]


def build_app() -> "gr.Blocks":
    """The explorer on the sample photos, ready to `launch()`."""
    from polycaption.viz._page import page  # gradio takes seconds to import, and overlays do not need it
    from polycaption.viz._visitors import Offer

    return page(Offer())
