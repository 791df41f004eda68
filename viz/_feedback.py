"""The engine's progress and errors, shown on the page."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import gradio as gr

from polycaption.core._errors import PolycaptionError
from polycaption.core._progress import reporting
from polycaption.viz._html import text


@contextmanager
def shown(progress: gr.Progress, uploads: Sequence[str] = ()) -> Iterator[None]:
    under_way: dict[str, float | None] = {}

    def listen(task: str, done: int, total: int) -> None:
        """Shows the innermost task that is not done."""
        under_way.pop(task, None)
        if done < total:
            under_way[task] = done / total if total > 1 else None
        if under_way:
            task, share = next(reversed(under_way.items()))
            progress(share, desc=task)

    try:
        with reporting(listen):
            yield
    except PolycaptionError as error:
        raise gr.Error(message(str(error), uploads), duration=None, print_exception=False) from error


def message(problem: str, uploads: Sequence[str]) -> str:
    """For a toast, which takes HTML. An upload goes by the name that its owner knows, not by where it was put."""
    for upload in uploads:
        problem = problem.replace(upload, Path(upload).name)
    return text(problem)
