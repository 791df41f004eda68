"""A dataset's captions, from whichever kind of file holds them, and the photos that they are of."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import BaseModel

from polycaption.core._caption_lines import VERSION
from polycaption.core._caption_tables import CAPTION_KEYS, IMAGE_KEYS, table_pairs
from polycaption.core._coco import caption_pairs
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import checked, read_json, read_text
from polycaption.core._photos import SUFFIXES, find_photos

_Pairs = Iterable[tuple[str, str]]


class _Sentence(BaseModel):
    raw: str


class _KarpathyImage(BaseModel):
    filename: str
    filepath: str = ""
    split: str = ""
    sentences: list[_Sentence]


class _Karpathy(BaseModel):
    images: list[_KarpathyImage]


def read_captions(path: Path, split: str | None = None) -> dict[str, list[str]]:
    """The captions of each photo that has any, by file name. Of a Karpathy file, `split` takes that part alone."""
    captions = defaultdict(list)
    for file, caption in _pairs(path, split):
        if text := " ".join(unicodedata.normalize("NFC", caption).split()):
            captions[file].append(text)
    if not captions:
        raise PolycaptionError(f"{path}: holds no captions" + (f" in the split '{split}'" if split else ""))
    return dict(captions)


def _pairs(path: Path, split: str | None) -> _Pairs:
    suffix = path.suffix.lower()
    content = read_json(path) if suffix == ".json" else None
    match content:
        case {"images": [{"sentences": _}, *_]}:
            return [
                (Path(image.filepath, image.filename).as_posix(), sentence.raw)
                for image in checked(content, _Karpathy, path, "a Karpathy file").images
                if split in (None, image.split)
                for sentence in image.sentences
            ]
    if split:
        raise PolycaptionError(f"{path}: has no splits; only a Karpathy file has")
    if path.is_dir():
        return _in_folder(path)
    if suffix == ".json":
        return _records(enumerate(content, 1), path) if isinstance(content, list) else caption_pairs(content, path)
    text = read_text(path)
    if suffix in (".jsonl", ".ndjson"):
        return _records(_json_lines(text, path), path)
    return caption_pairs(read_json(path), path) if text.lstrip().startswith("{") else table_pairs(text, path)


def _in_folder(folder: Path) -> _Pairs:
    """Hugging Face's metadata file, or else a .txt beside each photo with a caption a line."""
    for name in ("metadata.jsonl", "metadata.csv"):
        if (folder / name).is_file():
            return _pairs(folder / name, None)
    texts = {file.with_suffix(""): file for file in folder.rglob("*.[tT][xX][tT]")}
    return [
        (photo.relative_to(folder).as_posix(), line)
        for photo in find_photos([folder])
        if (beside := texts.get(photo.with_suffix("")) or texts.get(photo))
        for line in read_text(beside).splitlines()
    ]


def _json_lines(text: str, path: Path) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        try:
            if line.strip():
                yield number, json.loads(line)
        except ValueError as error:
            raise PolycaptionError(f"{path}: line {number} is not valid JSON ({cause(error)})") from error


def _records(records: Iterable[tuple[int, Any]], path: Path) -> _Pairs:
    """Those that `polycaption caption` writes, Hugging Face's, and COCO's results."""
    for number, record in records:
        fields = {key.lower(): value for key, value in record.items()} if isinstance(record, dict) else {}
        image, said = (next((fields[k] for k in keys if k in fields), None) for keys in (IMAGE_KEYS, CAPTION_KEYS))
        if "captions" in fields and isinstance(version := fields.get("version"), int) and version > VERSION:
            raise PolycaptionError(f"{path}: has format version {version}; upgrade Polycaption to open it")
        if "error" in fields:
            continue
        for item in said if isinstance(said, list) else [said]:
            text = item.get("text") if isinstance(item, dict) else item
            if not isinstance(image, str | int) or not isinstance(text, str):
                raise PolycaptionError(f"{path}: record {number} must have an 'image' or 'file_name', and a 'caption'")
            yield str(image), text


def locate(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """The photo in `folder` that each of `names` stands for, if there is one.

    Datasets get moved, converted and renumbered. So a name that is not found as it stands may be the one photo with
    its stem, in any letter case and subfolder, or, if it is a number, the one whose stem ends in that number.
    """
    if not folder.is_dir():
        raise PolycaptionError(f"{folder}: no such folder")
    alike = defaultdict(list)
    for photo in find_photos([folder]):
        for key in {_stem(photo.name), *(str(int(digits)) for digits in re.findall(r"\d+$", photo.stem))}:
            alike[key].append(photo)
    listed = {photo for photos in alike.values() for photo in photos}
    found = {}
    for name in names:
        stem, path = _stem(name), folder / PureWindowsPath(name).as_posix()
        likes = alike.get(str(int(stem)) if stem.isdecimal() else stem, [])
        if path in listed or (path.suffix and path.is_file()):
            found[name] = path
        elif len(likes) == 1:
            found[name] = likes[0]
    # A missing photo must not be taken for its namesake in another folder, which has captions of its own.
    claims = defaultdict(list)
    for name, photo in found.items():
        claims[photo].append(name)
    return {name: photo for name, photo in found.items() if len(claims[photo]) == 1 or photo == folder / name}


def _stem(name: str) -> str:
    path = PureWindowsPath(unicodedata.normalize("NFC", name).casefold())
    return path.stem if path.suffix in SUFFIXES else path.name
