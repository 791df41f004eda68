"""Fetching a file so that it can be resumed, and is either whole or not there."""

import hashlib
import math
from pathlib import Path

import httpx

from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._progress import report

_TRIES = 3


def client() -> httpx.Client:
    return httpx.Client(follow_redirects=True, timeout=60, headers={"Accept-Encoding": "identity"})


def download(web: httpx.Client, address: str, path: Path, sha256: str, size: int) -> Path:
    if path.exists():
        return path
    part = path.with_name(f".{path.name}.part")
    part.parent.mkdir(parents=True, exist_ok=True)
    part.touch()
    problem = "the server ended it early"
    for _ in range(_TRIES):
        try:
            if part.stat().st_size < size:
                _extend(web, address, part, size)
        except httpx.HTTPError as error:
            problem = cause(error)
    if part.stat().st_size < size:
        raise PolycaptionError(f"{address}: cannot be fetched ({problem}); ask again to go on from where it stopped")
    with part.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != sha256:
        part.unlink()
        raise PolycaptionError(f"{address}: its checksum is not the published file's, so it was dropped; ask again")
    return part.replace(path)


def _extend(web: httpx.Client, address: str, part: Path, size: int) -> None:
    megabytes = math.ceil(size / 1e6)
    task = f"Downloading {address.rpartition('/')[2]} ({megabytes:,} MB)"
    with web.stream("GET", address, headers={"Range": f"bytes={part.stat().st_size}-"}) as answer:
        resumed = answer.raise_for_status().status_code == httpx.codes.PARTIAL_CONTENT
        with part.open("ab" if resumed else "wb") as file:
            for chunk in answer.iter_bytes():
                report(task, file.tell() // 10**6, megabytes)
                file.write(chunk)
                if file.tell() > size:
                    break
    report(task, megabytes, megabytes)
