"""The photos that a tab can be given: a sample, or uploads."""

from functools import cache
from pathlib import Path
from typing import Any

from polycaption.core._errors import PolycaptionError
from polycaption.core._photos import SUFFIXES, readable_photos
from polycaption.core._samples import sample_photos
from polycaption.viz._html import photo_uri
from polycaption.viz._tab import Tab
from polycaption.viz._uploads import Upload

_NAMED = 5


@cache
def sample_thumbnails() -> dict[str, str | None]:
    return {name: photo_uri(path, 120) for name, path in sample_photos().items()}


def sample_named(name: str) -> Path:
    if name not in (samples := sample_photos()):
        raise PolycaptionError(f"unknown sample '{name}': choose from {', '.join(samples)}")
    return samples[name]


def uploaded_files(tab: Tab[Any], uploads: list[Upload], folder: Path) -> list[Path]:
    """Those chosen one by one, and of a folder or a zip file its visible photos."""
    files, chosen = tab.visitor.shelf.take(uploads, folder), {upload.name for upload in uploads}
    return [
        file
        for file in files
        if (file.relative_to(folder).as_posix() in chosen and file.parent == folder)
        or (file.suffix.lower() in SUFFIXES and not any(p.startswith(".") for p in file.relative_to(folder).parts))
    ]


def readable(tab: Tab[Any], files: list[Path]) -> list[Path]:
    """The visitor is told of the others."""
    photos, problems = readable_photos(files)
    for problem in problems[:_NAMED]:
        tab.tell(problem)
    if problems[_NAMED:]:
        tab.tell(f"{len(problems) - _NAMED} more files cannot be read")
    return photos
