"""A dataset's gold captions, from whichever kind of file holds them."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from polycaption.core._coco import caption_pairs
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import checked, read_json

_IMAGE_COLUMNS = ("image", "file_name", "filename", "image_name")
_CAPTION_COLUMNS = ("caption", "text", "comment")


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
        if text := " ".join(caption.split()):
            captions[file].append(text)
    if not captions:
        raise PolycaptionError(f"{path}: holds no captions" + (f" in the split '{split}'" if split else ""))
    return dict(captions)


def _pairs(path: Path, split: str | None) -> list[tuple[str, str]]:
    is_table = path.suffix.lower() in (".csv", ".tsv", ".txt")
    content = None if is_table else read_json(path)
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
    if not is_table:
        return caption_pairs(content, path)
    try:
        return list(_table_pairs(path))
    except UnicodeDecodeError as error:
        raise PolycaptionError(f"{path}: not in UTF-8; save it again with that encoding") from error
    except (OSError, csv.Error) as error:
        raise PolycaptionError(f"{path}: cannot be read as a table ({cause(error)})") from error


def _table_pairs(path: Path) -> Iterator[tuple[str, str]]:
    with path.open(encoding="utf-8-sig", newline="") as file:
        first = next((line for line in file if line.strip()), "")
        no_header = PolycaptionError(f"{path}: the first row must name an 'image' and a 'caption' column")
        try:
            delimiter = csv.Sniffer().sniff(first, ",;\t|").delimiter
        except csv.Error as error:
            raise no_header from error
        header = [name.strip().lower() for name in next(csv.reader([first], delimiter=delimiter))]
        image, caption = (
            next((header.index(name) for name in names if name in header), None)
            for names in (_IMAGE_COLUMNS, _CAPTION_COLUMNS)
        )
        if image is None or caption is None:
            raise no_header
        for row in csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True):
            if not "".join(row).strip():
                continue
            if len(row) <= max(image, caption) or "".join(row[len(header) :]).strip() or not row[image].strip():
                problem = f"does not fit the header; a caption with '{delimiter}' in it needs quotes"
                raise PolycaptionError(f"{path}: the row '{delimiter.join(row)[:60]}' {problem}")
            yield row[image].strip(), row[caption]
