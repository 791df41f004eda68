"""COCO's JSON files: captions and object labels."""

from pathlib import Path

from pydantic import BaseModel

from polycaption.core._errors import PolycaptionError
from polycaption.core._files import checked, read_json


class CocoImage(BaseModel):
    id: int | str
    file_name: str


class Category(BaseModel):
    id: int
    name: str
    supercategory: str = ""


class _Caption(BaseModel):
    image_id: int | str
    caption: str


class _Label(BaseModel):
    image_id: int | str
    category_id: int


class _Captions(BaseModel):
    images: list[CocoImage]
    annotations: list[_Caption]


class _Instances(BaseModel):
    images: list[CocoImage]
    annotations: list[_Label]
    categories: list[Category]


def caption_pairs(content: object, path: Path) -> list[tuple[str, str]]:
    """A file name and a caption for each annotation in the `content` of the file `path`."""
    coco = checked(content, _Captions, path, "a COCO captions file")
    return list(zip(_files_of(coco, path), (annotation.caption for annotation in coco.annotations), strict=True))


def read_labels(path: Path) -> tuple[dict[str, set[int]], list[Category]]:
    """The category ids in each photo, by file name, and the categories."""
    coco = checked(read_json(path), _Instances, path, "a COCO instances file")
    labels: dict[str, set[int]] = {image.file_name: set() for image in coco.images}
    for annotation, file in zip(coco.annotations, _files_of(coco, path), strict=True):
        labels[file].add(annotation.category_id)
    return labels, coco.categories


def _files_of(coco: _Captions | _Instances, path: Path) -> list[str]:
    files = {str(image.id): image.file_name for image in coco.images}
    try:
        return [files[str(annotation.image_id)] for annotation in coco.annotations]
    except KeyError as error:
        raise PolycaptionError(f"{path}: an annotation is of image {error}, which 'images' does not list") from error


def captions_json(captions: dict[str, list[str]]) -> dict[str, object]:
    """The content of a COCO captions file."""
    pairs = [(number, text) for number, texts in enumerate(captions.values(), 1) for text in texts]
    return {
        "info": {"description": "written by polycaption split", "version": 1},
        "images": [{"id": number, "file_name": file} for number, file in enumerate(captions, 1)],
        "annotations": [{"id": i, "image_id": number, "caption": text} for i, (number, text) in enumerate(pairs, 1)],
    }
