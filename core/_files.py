"""Reading JSON into checked records, and writing results so that nothing is lost or left half-written."""

import json
import os
import shutil
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import charset_normalizer
import platformdirs
from pydantic import BaseModel, ValidationError

from polycaption.core._errors import PolycaptionError, cause

Record = TypeVar("Record", bound=BaseModel)
_SCRATCH = ".unfinished-"


def cache_folder() -> Path:
    return Path(os.environ.get("POLYCAPTION_CACHE") or platformdirs.user_cache_dir("polycaption"))


def read_text(path: Path) -> str:
    """Among more encodings than these, a short file would be guessed wrong without a word."""
    try:
        text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    except OSError as error:
        raise PolycaptionError(f"{path}: {cause(error)}") from error
    if text is None:
        raise PolycaptionError(f"{path}: not text in UTF-8, UTF-16 or Western Windows; save it again as UTF-8")
    return str(text)


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise PolycaptionError(f"{path}: not valid JSON ({cause(error)})") from error


def checked(content: Any, record: type[Record], path: Path, kind: str) -> Record:
    """`content` of the file `path` as a `record`; `kind` says in words what the file should have been."""
    try:
        return record.model_validate(content)
    except ValidationError as error:
        raise PolycaptionError(f"{path}: not {kind} ({cause(error)})") from error


def require_unused(path: Path, or_else: str = "remove it") -> None:
    """Refuse a path that holds something. Called before long work, so that the work is not wasted."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise PolycaptionError(f"{path}: already exists; choose another name or {or_else}")
    parent = next(parent for parent in path.resolve().parents if parent.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise PolycaptionError(f"{path}: cannot be made, since {parent} is not a folder that can be written to")


def require_file_free(path: Path, *, overwrite: bool) -> None:
    if path.is_dir():
        raise PolycaptionError(f"{path}: is a folder; give the name of a file")
    if path.is_file() and path.stat().st_size and not overwrite:
        raise PolycaptionError(f"{path}: already exists; choose another name or pass --overwrite")


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A scratch path to make a file or folder at. It becomes `path` only if the block finishes."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{_scratch_prefix(path)}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.filename is None or scratch.name in str(error.filename):  # a full disk names no file
            error.filename = str(path)
        raise
    finally:
        _remove(scratch)


def _scratch_prefix(path: Path) -> str:
    return f"{_SCRATCH}{zlib.crc32(os.fsencode(path.name)):08x}-"


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def drop_scratch(path: Path) -> None:
    """Remove what a killed process had staged for `path`, or inside it."""
    for scratch in [*path.parent.glob(f"{_scratch_prefix(path)}*"), *path.rglob(f"{_SCRATCH}*")]:
        _remove(scratch)


def append(path: Path, text: str) -> None:
    """All of `text`, or on a full disk none of it."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab") as file:
            file.write(text.encode())
    except OSError as error:
        if path.is_file():
            os.truncate(path, size)
        error.filename = str(path)
        raise


def write_text(path: Path, text: str) -> None:
    with staged(path) as scratch:
        scratch.write_bytes(text.encode())
