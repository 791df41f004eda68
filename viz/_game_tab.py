"""The Game tab."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gradio as gr

from polycaption.core import Game, Judgement, RoundSummary, Start, sample_photos
from polycaption.core._photos import readable_photos
from polycaption.viz import _game_views as views
from polycaption.viz._feedback import message, shown
from polycaption.viz._html import placeholder

_INTRODUCTION = """<p class="lead"><b>The Metropolis-Hastings Captioning Game.</b> A speaker proposes a caption. The
listener accepts it by how well it explains the photo, compared with the caption that it holds, and learns from
what it holds.</p>"""


@dataclass
class _Visit:
    """One visitor's game, and the events that it has given so far."""

    photos: Sequence[Path]
    game: Game | None = None
    start: Start | None = None
    judgements: list[Judgement] = field(default_factory=list)
    rounds: list[RoundSummary] = field(default_factory=list)

    def play_until(self, kind: type) -> None:
        self.game = self.game or Game(self.photos)
        for event in self.game.events():
            match event:
                case Start():
                    self.start = event
                case Judgement():
                    self.judgements.append(event)
                case RoundSummary():
                    self.rounds.append(event)
            if isinstance(event, kind):
                return

    def draw(self) -> tuple[str, str, str, str]:
        assert self.start
        if self.judgements:
            last = self.judgements[-1]
            stage = views.judgement(self.start, last, sum(event.round == last.round for event in self.judgements))
        else:
            stage = views.opening(self.start)
        return (
            stage,
            views.status(self.start, self.rounds),
            views.curves(self.start, self.rounds),
            views.table(self.start, self.judgements),
        )


def game_tab(blocks: gr.Blocks, photos: Sequence[Path]) -> None:
    given = list(photos or sample_photos().values())
    visit = gr.State(_Visit(given))
    gr.HTML(_INTRODUCTION, padding=False)
    with gr.Row():
        step = gr.Button("Step", variant="primary", size="md", min_width=110)
        play = gr.Button("Play round", size="md", min_width=110)
        reset = gr.Button("Reset", size="md", min_width=110)
        upload = gr.UploadButton(
            "Upload photos", file_count="multiple", size="md", min_width=160, elem_id="game-upload"
        )
        back = gr.Button("Use the folder" if photos else "Use the samples", size="md", min_width=160)
    stage = gr.HTML(placeholder("The agents are getting ready."), elem_id="stage", min_height=330, padding=False)
    below = [gr.HTML(elem_id=name, padding=False) for name in ("game-status", "curves", "accepted")]

    def advance(state: _Visit, kind: type, progress: gr.Progress) -> tuple[Any, ...]:
        with shown(progress):
            state.play_until(kind)
            return state, *state.draw()

    def on_step(state: _Visit, progress: gr.Progress = gr.Progress()) -> tuple[Any, ...]:
        return advance(state, Judgement, progress)

    def on_play(state: _Visit, progress: gr.Progress = gr.Progress()) -> tuple[Any, ...]:
        return advance(state, RoundSummary, progress)

    def on_reset(state: _Visit, progress: gr.Progress = gr.Progress()) -> tuple[Any, ...]:
        return advance(_Visit(state.photos), Start, progress)

    def on_open(progress: gr.Progress = gr.Progress()) -> tuple[Any, ...]:
        return advance(_Visit(given), Start, progress)

    def on_upload(files: list[str], progress: gr.Progress = gr.Progress()) -> tuple[Any, ...]:
        with shown(progress, files):
            good, problems = readable_photos(files)
        for problem in problems:
            gr.Warning(message(f"{problem}; playing without it", files))
        return advance(_Visit(good), Start, progress)

    # One queue for all of these, so that a second click cannot enter a game that is still moving.
    common: dict[str, Any] = {
        "outputs": [visit, stage, *below],
        "show_progress_on": stage,
        "concurrency_id": "game",
        "api_visibility": "private",
    }
    step.click(on_step, visit, trigger_mode="multiple", **common)
    play.click(on_play, visit, **common)
    reset.click(on_reset, visit, **common)
    upload.upload(on_upload, upload, **common)
    gr.on([blocks.load, back.click], on_open, **common)
