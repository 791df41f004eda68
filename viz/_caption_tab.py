"""The Caption tab."""

from dataclasses import dataclass
from typing import Any

import gradio as gr
from PIL import Image, ImageOps

from polycaption.core import Caption, caption, explain, sample_photos
from polycaption.core._photos import read_photo
from polycaption.viz._feedback import shown
from polycaption.viz._html import picture, placeholder, text
from polycaption.viz._overlays import heat_overlay, regions_overlay

_INTRODUCTION = """<p class="lead"><b>Hierarchical Bags of Phrases.</b> SAM cuts the photo into regions at three levels,
and BLIP captions each region from its patches. As in the paper, nothing checks a caption, and those of small
regions are often wrong. Choose one to see where it points.</p>"""
_LEVELS = {
    "global": "The largest masks",
    "regional": "Clusters of nearby masks",
    "fine": "The smaller things that remain",
}


@dataclass(frozen=True)
class _Result:
    photo: Image.Image
    captions: list[Caption]

    def at(self, level: str) -> list[Caption]:
        """A photo with no masks has a caption of the whole, which goes with the global ones."""
        return [item for item in self.captions if item.level.replace("whole", "global") == level]


def _level_view(result: _Result, level: str) -> str:
    captions = result.at(level)
    image = picture(regions_overlay(result.photo, captions), f"the {level} regions, numbered")
    note = _LEVELS[level] if captions else "This photo has no regions at this level"
    return (
        f'<figure class="level"><figcaption><b>{level.title()}</b> <small>{note}</small></figcaption>{image}</figure>'
    )


def _heat_view(photo: Image.Image, chosen: Caption) -> str:
    small = ImageOps.contain(photo, (640, 640)) if min(photo.size) * 640 > max(photo.size) else photo
    image = picture(small if chosen.flag else heat_overlay(small, explain(photo, chosen.text)), "GradCAM overlay")
    note = "Nothing to point at" if chosen.flag else "GradCAM: red marks the patches that most support this caption"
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
    pictures, lists = {}, {}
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

    def describe(path: str, progress: gr.Progress) -> dict[Any, Any]:
        with shown(progress, [path]):
            photo = read_photo(path)
            found = _Result(photo, caption(photo, every_region=True))
            changes: dict[Any, Any] = {result: found, heat: _heat_view(photo, found.captions[0])}
        for level in _LEVELS:
            choices = [(f"{n}. {item.text}", found.captions.index(item)) for n, item in enumerate(found.at(level), 1)]
            changes[pictures[level]] = _level_view(found, level)
            changes[lists[level]] = gr.Radio(
                choices=choices, value=0 if level == "global" else None, visible=bool(choices) or "hidden"
            )
        return changes

    def on_upload(path: str, progress: gr.Progress = gr.Progress()) -> dict[Any, Any]:
        return describe(path, progress)

    def on_sample(index: int, progress: gr.Progress = gr.Progress()) -> dict[Any, Any]:
        return {upload: None, **describe(str(list(samples.values())[index]), progress)}

    def on_choice(found: _Result, index: int, progress: gr.Progress = gr.Progress()) -> dict[Any, Any]:
        chosen = found.captions[index]
        with shown(progress):
            view = _heat_view(found.photo, chosen)
        return {heat: view, **{lists[level]: None for level in _LEVELS if chosen not in found.at(level)}}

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
