"""Where the captions of many photos go: JSON Lines, CSV, COCO's results, or a .txt beside each photo."""

import csv
import json
import os
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TextIO

from polycaption.core._caption_lines import VERSION, caption_line
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import append, drop_scratch, read_json, require_file_free, staged, write_text

Result = dict[str, Any]
"""A photo's `captions`, or its `error`."""
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def _cell(text: str) -> str:
    """A spreadsheet would run text that begins like a formula. A name that is not Unicode is spelled out."""
    return "'" * bool(_FORMULA.match(text)) + text.encode(errors="backslashreplace").decode()


def write_csv(lines: Iterable[Result], file: TextIO) -> None:
    """The byte-order mark is what tells Excel that this is UTF-8."""
    file.write("\ufeff")
    table = csv.writer(file)
    table.writerow(["image", "caption", "level", "x0", "y0", "x1", "y1", "support", "flag", "error", "version"])
    for line in lines:
        for c in line.get("captions") or [{"text": "", "level": "", "box": [""] * 4}]:
            rest = c.get("support"), c.get("flag"), _cell(line.get("error", "")), VERSION
            table.writerow([_cell(line["image"]), _cell(c["text"]), c["level"], *c["box"], *rest])


def write_coco(lines: Iterable[Result], file: TextIO) -> None:
    """COCO's tools take one caption a photo, so this is the first. The id is the number in a COCO file name."""
    records = []
    for line in (line for line in lines if "captions" in line):
        number = re.fullmatch(r"(?:COCO_\w+_)?([0-9]+)", Path(line["image"]).stem)
        image_id = int(number[1]) if number else line["image"]
        records.append({"image_id": image_id, "caption": line["captions"][0]["text"], "file_name": line["image"]})
    json.dump(records, file, indent=1)


WRITERS: dict[str, Callable[[Iterable[Result], TextIO], None]] = {"csv": write_csv, "coco": write_coco}


class Output(ABC):
    """Nothing is touched before there is a result to put there."""

    todo: Sequence[Path]
    failed = False
    """Whether a photo of an earlier attempt gave an error."""

    @abstractmethod
    def add(self, photo: Path, result: Result) -> None: ...

    @abstractmethod
    def finish(self) -> None: ...


class Stream(Output):
    def __init__(self, photos: Sequence[Path], kind: str, write: Callable[[str], None], file: TextIO) -> None:
        self.todo, self._kind, self._write, self._file = photos, kind, write, file
        self._lines: list[Result] = []

    def add(self, photo: Path, result: Result) -> None:
        if self._kind in WRITERS:
            self._lines.append({"image": str(photo), **result})
        else:
            self._write(caption_line(photo, **result))

    def finish(self) -> None:
        if self._kind in WRITERS:
            WRITERS[self._kind](self._lines, self._file)


class Beside(Output):
    """cat.txt for cat.jpg, a caption a line; cat.jpg.txt if there is a cat.png too."""

    def __init__(self, photos: Sequence[Path], *, overwrite: bool, resume: bool) -> None:
        stems = Counter(photo.with_suffix("") for photo in photos)
        self._files = {
            photo: photo.with_suffix(".txt") if stems[photo.with_suffix("")] == 1 else Path(f"{photo}.txt")
            for photo in photos
        }
        self.todo = [photo for photo, file in self._files.items() if not (resume and file.exists())]
        for folder in {photo.parent for photo in self.todo if resume}:
            drop_scratch(folder)
        for photo in self.todo:
            require_file_free(self._files[photo], overwrite=overwrite)

    def add(self, photo: Path, result: Result) -> None:
        if "captions" in result:
            write_text(self._files[photo], "".join(caption["text"] + "\n" for caption in result["captions"]))

    def finish(self) -> None:
        pass


class File(Output):
    """JSON Lines grow a whole line at a time. Another format is made from such lines at the end.

    Until then, a hidden note beside the file has the settings, which a resumed run must share.
    """

    def __init__(
        self, photos: Sequence[Path], path: Path, kind: str, settings: Result, *, overwrite: bool, resume: bool
    ) -> None:
        self._path, self._kind = path, kind
        self._note, self._settings = (
            path.with_name(f".{path.name}.resume"),
            {"version": VERSION, "format": kind, **settings},
        )
        self._log = path.with_name(f".{path.name}.jsonl") if kind in WRITERS else path
        self._begun, self.todo = False, photos
        if resume and self._note.exists():
            then = read_json(self._note)
            if changed := [name for name, value in self._settings.items() if then.get(name) != value]:
                raise PolycaptionError(f"{path}: was begun with another {changed[0]}, so it cannot be resumed")
        for own in {path, self._log, self._note} if resume and not path.is_dir() else ():
            drop_scratch(own)
        if resume and self._log.is_file():
            done = {line["image"]: "error" in line for line in self._lines()}
            self.todo = [photo for photo in photos if str(photo) not in done]
            self._begun, self.failed = True, any(done.values())
        elif resume and path.is_file() and not self._note.exists():
            self.todo = []
        elif self._note.exists() and not (overwrite or resume):
            raise PolycaptionError(f"{path}: is unfinished; pass --resume, or --overwrite to start again")
        else:
            require_file_free(path, overwrite=overwrite or (resume and self._note.exists()))

    def _lines(self) -> Iterator[Result]:
        """The end of a line that a kill cut short is taken off the file."""
        with self._log.open("rb") as file:
            for number, text in enumerate(file, 1):
                if not text.endswith(b"\n") and self._note.exists():
                    os.truncate(self._log, file.tell() - len(text))
                    return
                try:
                    line = json.loads(text)
                    if not text.endswith(b"\n") or line["version"] > VERSION or not isinstance(line["image"], str):
                        raise ValueError("it was changed, or is of a newer version")
                except (ValueError, LookupError, TypeError) as error:
                    raise PolycaptionError(f"{self._log}: line {number} cannot be resumed ({cause(error)})") from error
                yield line

    def add(self, photo: Path, result: Result) -> None:
        if not self._begun:
            write_text(self._log, "")
        if not self._begun or not self._note.exists():
            write_text(self._note, json.dumps(self._settings))
        self._begun = True
        append(self._log, caption_line(photo, **result) + "\n")

    def finish(self) -> None:
        if self._begun and self._kind in WRITERS:
            with staged(self._path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
                WRITERS[self._kind](self._lines(), file)
        self._note.unlink(missing_ok=True)
        if self._kind in WRITERS:
            self._log.unlink(missing_ok=True)
