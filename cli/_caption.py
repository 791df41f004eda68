"""polycaption caption"""

import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from polycaption.cli._terminal import say
from polycaption.core._caption_lines import caption_line
from polycaption.core._errors import PhotoError
from polycaption.core._files import require_file_free
from polycaption.core._photos import find_photos
from polycaption.core._progress import track


def run(arguments: Namespace) -> int:
    photos = find_photos(arguments.paths)
    if arguments.out:
        require_file_free(arguments.out, overwrite=arguments.overwrite)

    from polycaption.core._captioning import captioner

    describe = captioner(
        method=arguments.method,
        n=arguments.n,
        seed=arguments.seed,
        every_region=arguments.every_region,
        agent=arguments.agent,
        box=arguments.box,
    )
    failed = False
    with _lines_to(arguments.out) as write:
        for photo in track("Captioning", photos):
            result: dict[str, object]
            try:
                result = {"captions": [caption._as_json() for caption in describe(photo)]}
            except PhotoError as error:
                say(str(error))
                result, failed = {"error": str(error)}, True
            write(caption_line(photo, **result))
    return int(failed)


@contextmanager
def _lines_to(path: Path | None) -> Iterator[Callable[[str], None]]:
    """Each line is written as it comes. The file is not touched before there is a line for it."""
    with ExitStack() as stack:

        @cache
        def stream() -> TextIO:
            if path is None:
                return sys.stdout
            path.parent.mkdir(parents=True, exist_ok=True)
            return stack.enter_context(path.open("w", encoding="utf-8"))

        def write(line: str) -> None:
            tqdm.write(line, file=stream())
            stream().flush()

        yield write
