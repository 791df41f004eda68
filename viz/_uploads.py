"""Files on their way from a browser into a visitor's own folder."""

import atexit
import contextlib
import os
import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel

from polycaption.core._errors import PolycaptionError, cause

MOST_BYTES = 200 * 10**6
"""Of one upload."""
MOST_FILES = 2000
_ROOM = 2 * 10**9  # bytes, for each visitor


class Upload(BaseModel):
    path: str
    """Where Gradio put it."""
    name: str
    """As the browser knows it, with its folders if a folder was chosen."""


@cache
def private_folder() -> Path:
    """Only this user can read it. Gradio's own default is shared by everyone on the machine, and never emptied."""
    if parent := os.environ.get("GRADIO_TEMP_DIR"):
        Path(parent).mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="polycaption-", dir=parent)).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "arrivals").mkdir()
    os.environ["GRADIO_TEMP_DIR"] = str(folder / "arrivals")
    return folder


def sweep_arrivals(age: float) -> None:
    """Remove what was uploaded so many seconds ago and never taken."""
    for folder in (private_folder() / "arrivals").iterdir():
        with contextlib.suppress(OSError):
            if time.time() - folder.stat().st_mtime > age:
                shutil.rmtree(folder)


class Shelf:
    """A visitor's files. Gradio serves none of them."""

    def __init__(self) -> None:
        self._root = private_folder() / os.urandom(16).hex()
        self._places: dict[str, Path] = {}

    @contextlib.contextmanager
    def replacing(self, place: str) -> Iterator[Path]:
        """A new folder. It takes over from the last of that `place` if the block finishes."""
        self._root.mkdir(exist_ok=True)
        spare: Path | None = (folder := Path(tempfile.mkdtemp(dir=self._root)))
        try:
            yield folder
            spare, self._places[place] = self._places.get(place), folder
        finally:
            if spare:
                shutil.rmtree(spare, ignore_errors=True)

    def take(self, uploads: list[Upload], folder: Path) -> list[Path]:
        """Move `uploads` into `folder` under their own names, with zip files unpacked."""
        if not 0 < len(uploads) <= MOST_FILES:
            raise PolycaptionError(f"choose from 1 to {MOST_FILES:,} files, not {len(uploads):,}")
        room, files = _ROOM - sum(file.stat().st_size for file in self._root.rglob("*")), []
        for upload in uploads:
            source = Path(upload.path).resolve()
            if not source.is_relative_to(private_folder() / "arrivals") or not source.is_file():
                raise PolycaptionError(f"{upload.name}: did not arrive; upload it again")
            try:
                if upload.name.lower().endswith(".zip"):
                    new = _unpacked(source, folder, room)
                else:
                    _require_room(source.stat().st_size, room)
                    new = [source.replace(_place(folder, upload.name))]
            except Exception as error:  # each method of compression has errors of its own
                raise PolycaptionError(f"{upload.name}: {cause(error)}") from error
            finally:
                source.unlink(missing_ok=True)
            room -= sum(file.stat().st_size for file in new)
            files += new
        return files

    def anonymous(self, message: str) -> str:
        """`message` with the visitor's own names for their files."""
        prefix = f"{self._root}{os.sep}"
        first, *rest = message.split(prefix)
        return first + "".join(part.partition(os.sep)[2] or part for part in rest)

    def clear(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)


def _require_room(size: int, room: int) -> None:
    if size > room:
        raise PolycaptionError(f"a visitor has room for {_ROOM // 10**9} GB of files, and this is more")


def _unpacked(archive: Path, folder: Path, room: int) -> list[Path]:
    with zipfile.ZipFile(archive) as packed:
        members = [member for member in packed.infolist() if not member.is_dir()]
        if len(members) > 5 * MOST_FILES:
            raise PolycaptionError(f"holds more than {5 * MOST_FILES:,} files")
        _require_room(sum(member.file_size for member in members), room)
        files = []
        for member in members:
            files.append(_place(folder, member.filename))
            with packed.open(member) as source, files[-1].open("wb") as target:
                shutil.copyfileobj(source, target)
    return files


def _place(folder: Path, name: str) -> Path:
    """Inside `folder` whatever the name, and not taken."""
    given = PureWindowsPath(name)
    parts = [part for part in given.parts[bool(given.anchor) :] if part.strip(". ") and not PureWindowsPath(part).drive]
    path = first = folder.joinpath(*(parts or ["file"]))
    copies = 1
    while path.exists():
        copies += 1
        path = first.with_stem(f"{first.stem} ({copies})")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
