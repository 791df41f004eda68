"""Captions in CSV, TSV and plain text files."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path

from polycaption.core._errors import PolycaptionError, cause

IMAGE_KEYS = ("image", "file_name", "filename", "image_name", "file", "image_id")
CAPTION_KEYS = ("caption", "captions", "text", "comment")
_FLICKR = re.compile(r"(.+?)#\d+\s+(.*)")
_CC3M = re.compile(r"([^\t]*)\thttps?://\S+\s*")
_GUARD = re.compile(r"^'(?=\s*[=+\-@])")  # what keeps a spreadsheet from running a cell
_TITLE_ROWS = 10


def table_pairs(text: str, path: Path) -> list[tuple[str, str]]:
    """A file name and a caption for each row of `text`, the content of the file `path`."""
    lines = list(io.StringIO(text, newline=None))
    filled = [line.rstrip("\n") for line in lines if line.strip()]
    if filled and _CC3M.fullmatch(filled[0]):  # it has no names: downloaders number the photos by row, from 0
        return [(str(row), match[1]) for row, match in enumerate(_matches(_CC3M, filled, path))]
    try:
        for place in [place for place, line in enumerate(lines) if line.strip()][:_TITLE_ROWS]:
            if header := _header(lines[place]):
                return list(_rows(lines[place + 1 :], path, *header))
    except csv.Error as error:
        raise PolycaptionError(f"{path}: cannot be read as a table ({cause(error)})") from error
    if filled and _FLICKR.fullmatch(filled[0]):
        return [(match[1].strip(), match[2]) for match in _matches(_FLICKR, filled, path)]
    raise PolycaptionError(f"{path}: the first row must name an 'image' and a 'caption' column")


def _matches(form: re.Pattern[str], lines: list[str], path: Path) -> Iterator[re.Match[str]]:
    for line in lines:
        if not (match := form.fullmatch(line)):
            raise PolycaptionError(f"{path}: the row '{line[:60]}' is not of the same form as the first")
        yield match


def _header(line: str) -> tuple[str, int, int, int] | None:
    """The delimiter, the number of columns, and the places of the two that matter."""
    try:
        delimiter = csv.Sniffer().sniff(line, ",;\t|").delimiter
    except csv.Error:
        return None
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    names = ["_".join(name.lower().split()) for name in cells]
    image, caption = (next((names.index(n) for n in keys if n in names), None) for keys in (IMAGE_KEYS, CAPTION_KEYS))
    return None if image is None or caption is None else (delimiter, len(names), image, caption)


def _rows(
    lines: list[str], path: Path, delimiter: str, width: int, image: int, caption: int
) -> Iterator[tuple[str, str]]:
    for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
        if not "".join(row).strip():
            continue
        if len(row) <= max(image, caption) or "".join(row[width:]).strip() or not row[image].strip():
            problem = f"does not fit the header; a caption with '{delimiter}' in it needs quotes"
            raise PolycaptionError(f"{path}: the row '{delimiter.join(row)[:60]}' {problem}")
        yield _GUARD.sub("", row[image].strip()), _GUARD.sub("", row[caption])
