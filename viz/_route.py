"""The route `/caption`, for programs."""

from pathlib import Path
from typing import Any

import gradio as gr

from polycaption.core._caption_lines import VERSION
from polycaption.core._errors import PolycaptionError
from polycaption.core._methods import DEFAULT_METHOD, METHODS
from polycaption.viz._visitors import tab_kinds


def caption(photo: str, method: str, n: int, seed: int) -> dict[str, Any]:
    """Caption a photo. The answer is a line of a caption file: `image`, `captions` and `version`."""
    tab_kinds()
    from polycaption import core

    name = Path(photo).name
    try:
        captions = core.caption(photo, method=method, n=n, seed=seed)
    except PolycaptionError as error:
        raise gr.Error(str(error).replace(photo, name), print_exception=False) from error
    return {"image": name, "captions": [item._as_json() for item in captions], "version": VERSION}


def caption_route() -> None:
    inputs = [
        gr.File(visible=False),  # an image component would re-encode the upload before the engine's reader saw it
        gr.Dropdown(list(METHODS), value=DEFAULT_METHOD, visible=False),
        gr.Number(5, precision=0, visible=False),
        gr.Number(0, precision=0, visible=False),
    ]
    gr.Button(visible=False).click(caption, inputs, gr.JSON(visible=False), api_name="caption")
