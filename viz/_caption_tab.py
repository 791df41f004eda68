"""The Caption tab."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import gradio as gr
from PIL import Image, ImageOps

from polycaption.core import Caption, caption, explain, iter_captions, sample_photos
from polycaption.core._photos import read_photo
from polycaption.viz._feedback import shown
from polycaption.viz._html import picture, placeholder, text
from polycaption.viz._overlays import heat_overlay, regions_overlay

_INTRODUCTION = """<p class="lead"><b>Hierarchical Bags of Phrases.</b> SAM cuts the photo into regions at three levels,
and BLIP captions each region from its patches. SigLIP checks the captions against the picture, and five that say
different things are kept. Choose any caption to see where it points.</p>"""
_CHOSEN = "chosen"
_LEVELS = {
    "global": "The largest masks",
    "regional": "Clusters of nearby masks",
    "fine": "Tags for the smaller things that remain",
}


@dataclass(frozen=True)
class _Result:
    photo: Image.Image
    groups: dict[str, list[Caption]]
    """The chosen captions, and those of each level."""


def _choices(result: _Result, group: str, selected: int | None) -> gr.Radio:
    choices = [(f"{place + 1}. {item.text}", f"{group} {place}") for place, item in enumerate(result.groups[group])]
    value = None if selected is None else choices[selected][1]
    return gr.Radio(choices=choices, value=value, visible=bool(choices) or "hidden")


def _level_view(result: _Result, level: str) -> str:
    captions = result.groups[level]
    image = picture(regions_overlay(result.photo, captions), f"the {level} regions, numbered")
    note = _LEVELS[level] if captions else "Nothing at this level that the picture supports"
    return (
        f'<figure class="level"><figcaption><b>{level.title()}</b> <small>{note}</small></figcaption>{image}</figure>'
    )


def _heat_view(photo: Image.Image, chosen: Caption) -> str:
    small = ImageOps.contain(photo, (640, 640)) if min(photo.size) * 640 > max(photo.size) else photo
    image = picture(small if chosen.flag else heat_overlay(small, explain(photo, chosen.text)), "GradCAM overlay")
    note = "Nothing to point at" if chosen.flag else "GradCAM: red marks the patches that BLIP relies on most"
    if chosen.support is not None:
        source = "the whole photo" if chosen.level == "whole" else f"a {chosen.level} region"
        note = f"Of {source}, with a support of {chosen.support:.1f}. {note}"
    return (
        f'<figure class="heat">{image}<figcaption><q>{text(chosen.text)}</q><small>{note}</small></figcaption></figure>'
    )


def caption_tab() -> None:
    samples = sample_photos()
    result = gr.State(None)
    gr.HTML(_INTRODUCTION, padding=False)
    with gr.Row():
        with gr.Column(min_width=300):
            # A file and not an image component, which would re-encode the upload before the engine's reader saw it.
            upload = gr.File(label="Your photo", height=130, elem_id="caption-upload")
            gallery = gr.Gallery(
                [(ImageOps.fit(read_photo(path), (240, 160)), name) for name, path in samples.items()],
                label="Or a sample",
                columns=4,
                height="auto",
                object_fit="cover",
                allow_preview=False,
                interactive=False,
                buttons=[],
                elem_id="samples",
            )
        with gr.Column(min_width=300):
            heat = gr.HTML(placeholder("Upload a photo or choose a sample."), elem_id="heat", padding=False)
    five = gr.Radio([], label="The chosen captions", visible="hidden", elem_classes="captions", elem_id=_CHOSEN)
    pictures, lists = {}, {_CHOSEN: five}
    with gr.Row():
        for level in _LEVELS:
            with gr.Column(min_width=260, elem_id=f"level-{level}"):
                pictures[level] = gr.HTML(padding=False)
                lists[level] = gr.Radio(
                    [], label=f"{level} captions", container=False, visible="hidden", elem_classes="captions"
                )

    def cleared() -> dict[Any, Any]:
        return {
            result: None,
            heat: placeholder("Upload a photo or choose a sample."),
            **dict.fromkeys(pictures.values(), ""),
            **{radio: gr.Radio(choices=[], value=None, visible="hidden") for radio in lists.values()},
        }

    def describe(path: str, progress: gr.Progress) -> Iterator[dict[Any, Any]]:
        """The first caption as soon as there is one, then the five, then the hierarchy."""
        with shown(progress, [path]):
            photo = read_photo(path)
            coming = iter_captions(photo)
            found = _Result(photo, {_CHOSEN: [next(coming)]})
        yield {result: found, lists[_CHOSEN]: _choices(found, _CHOSEN, 0)}
        with shown(progress, [path]):
            found.groups[_CHOSEN] += coming
        yield {lists[_CHOSEN]: _choices(found, _CHOSEN, 0)}
        with shown(progress, [path]):
            hierarchy = caption(photo, every_region=True)
            changes: dict[Any, Any] = {heat: _heat_view(photo, found.groups[_CHOSEN][0])}
        for level in _LEVELS:
            found.groups[level] = [item for item in hierarchy if item.level == level]
            changes |= {pictures[level]: _level_view(found, level), lists[level]: _choices(found, level, None)}
        yield changes

    def on_upload(path: str, progress: gr.Progress = gr.Progress()) -> Iterator[dict[Any, Any]]:
        yield from describe(path, progress)

    def on_sample(index: int, progress: gr.Progress = gr.Progress()) -> Iterator[dict[Any, Any]]:
        for changes in describe(str(list(samples.values())[index]), progress):
            yield {upload: None, **changes}

    def on_choice(found: _Result, choice: str, progress: gr.Progress = gr.Progress()) -> dict[Any, Any]:
        group, place = choice.split()
        with shown(progress):
            view = _heat_view(found.photo, found.groups[group][int(place)])
        return {heat: view, **{radio: None for other, radio in lists.items() if other != group}}

    def note_sample(event: gr.SelectData) -> dict[Any, Any]:
        return {sample: event.index, **cleared()}

    sample = gr.State(0)
    outputs = [result, sample, upload, heat, *pictures.values(), *lists.values()]
    common: dict[str, Any] = {
        "outputs": outputs,
        "show_progress_on": heat,
        "concurrency_id": "caption",
        "api_visibility": "private",
    }
    upload.upload(cleared, **common).then(on_upload, upload, **common)
    gallery.select(note_sample, **common).then(on_sample, sample, **common)
    for radio in lists.values():
        radio.input(on_choice, [result, radio], trigger_mode="always_last", **common)
