"""COCO 2017, whole or a sample, as a folder with images/, captions.json and instances.json."""

import hashlib
import io
import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock
from PIL import Image

from polycaption.core._download import client, download
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import cache_folder, drop_scratch, read_json, require_unused, staged, write_text
from polycaption.core._progress import track, working

# The bucket behind images.cocodataset.org, which has no certificate of its own.
_OFFICIAL = "https://s3.amazonaws.com/images.cocodataset.org"
_ANNOTATIONS = "annotations/annotations_trainval2017.zip"
_ARCHIVES = {
    _ANNOTATIONS: ("113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268", 252_907_541),
    "zips/val2017.zip": ("4f7e2ccb2866ec5041993c9cf2a952bbed69647b115d0f74da7ce8f4bef82f05", 815_585_330),
    "zips/train2017.zip": ("69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929", 19_336_861_798),
}
_VERSION = 1
_Record = dict[str, Any]


def fetch_coco(out: Path, *, split: str = "val2017", sample: int | None = None, skip: int = 0) -> Path:
    """Returns the photos' folder. Asked again, it fetches only what is missing.

    A `sample` is so many photos in a fixed, shuffled order, after the first `skip`: samples can be kept apart.
    """
    request, note = {"version": _VERSION, "split": split, "sample": sample, "skip": skip}, out / "dataset.json"
    (downloads := cache_folder() / "downloads").mkdir(parents=True, exist_ok=True)
    base, images = os.environ.get("POLYCAPTION_COCO", _OFFICIAL).rstrip("/"), out / "images"
    with FileLock(downloads / "lock"), client() as web:
        drop_scratch(out)
        if not note.exists():
            require_unused(out)
        elif read_json(note) != request:
            raise PolycaptionError(f"{out}: holds another part of COCO; choose another name")

        def archive(name: str, folder: Path) -> Path:
            return download(web, f"{base}/{name}", folder / Path(name).name, *_ARCHIVES[name])

        if not (out / "captions.json").exists():
            files = _annotations(archive(_ANNOTATIONS, downloads), split, sample, skip)
            for name, content in {note.name: request, **files}.items():
                write_text(out / name, json.dumps(content))
        listed = read_json(out / "captions.json")["images"]
        missing = [photo for photo in listed if not (images / _name(photo)).exists()]
        if missing and (sample or skip):
            _fetch_each(web, f"{base}/{split}", missing, images)
        elif missing:
            _unpack(archive(f"zips/{split}.zip", out), split, missing, images)
    return images


def _name(photo: _Record) -> str:
    return Path(photo["file_name"]).name


def _annotations(archive: Path, split: str, sample: int | None, skip: int) -> dict[str, _Record]:
    files = {}
    with working("Reading COCO's annotations"), zipfile.ZipFile(archive) as packed:
        for kind in ("instances", "captions"):
            # The outlines are most of the file and nothing here reads them.
            whole = json.loads(packed.read(f"annotations/{kind}_{split}.json"), object_hook=_without_outline)
            shuffled = sorted(whole["images"], key=lambda photo: hashlib.sha256(_name(photo).encode()).digest())
            if skip + (sample or 1) > len(shuffled):
                raise PolycaptionError(f"{split} has {len(shuffled):,} photos, fewer than {skip + (sample or 1):,}")
            ids = {photo["id"] for photo in shuffled[skip:][:sample]}
            files[f"{kind}.json"] = whole | {
                "images": [photo for photo in whole["images"] if photo["id"] in ids],
                "annotations": [note for note in whole["annotations"] if note["image_id"] in ids],
            }
    return files


def _without_outline(record: _Record) -> _Record:
    record.pop("segmentation", None)
    return record


def _unpack(archive: Path, split: str, photos: list[_Record], images: Path) -> None:
    with zipfile.ZipFile(archive) as packed:
        for photo in track("Unpacking photos", photos):
            with staged(images / _name(photo)) as scratch:
                scratch.write_bytes(packed.read(f"{split}/{_name(photo)}"))
    archive.unlink()


def _fetch_each(web: httpx.Client, base: str, photos: list[_Record], images: Path) -> None:
    pool = ThreadPoolExecutor(8)
    try:
        for job in track("Downloading photos", [pool.submit(partial(_fetch, web, base, p, images)) for p in photos]):
            job.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _fetch(web: httpx.Client, base: str, photo: _Record, images: Path) -> None:
    """Single photos have no published checksum. One counts if it decodes whole, at its annotated size."""
    address = f"{base}/{_name(photo)}"
    try:
        content = web.get(address).raise_for_status().content
        with Image.open(io.BytesIO(content), formats=("JPEG", "PNG")) as image:
            image.load()
            if sorted(image.size) != sorted((photo["width"], photo["height"])):
                raise ValueError("it is not of its annotated size")
    except (httpx.HTTPError, OSError, ValueError) as error:
        raise PolycaptionError(f"{address}: cannot be fetched ({cause(error)}); ask again to go on") from error
    with staged(images / _name(photo)) as scratch:
        scratch.write_bytes(content)
