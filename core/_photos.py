"""The one photo reader, and finding photos in folders."""

import io
import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from polycaption.core._errors import PhotoError, PolycaptionError, cause

pillow_heif.register_heif_opener()

Location = str | os.PathLike[str]
Photo = Location | Image.Image
SUFFIXES = (".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


def read_photo(photo: Photo) -> Image.Image:
    """The photo upright, in 8-bit sRGB, with anything transparent on white."""
    if isinstance(photo, Image.Image):
        return _plain(photo)
    try:
        with Image.open(photo) as image:
            return _plain(image)
    except UnidentifiedImageError as error:
        problem = "not a photo in a known format" if Path(photo).stat().st_size else "the file is empty"
        raise PhotoError(f"{photo}: {problem}") from error
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise PhotoError(f"{photo}: {cause(error)}") from error


def _plain(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips these at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if profile:
        try:
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            pass  # viewers, too, show a photo whose profile does not fit it as if it had none
    image = image.convert("RGB")
    image.info.clear()  # so that reading the result again changes nothing
    return image


def find_photos(paths: Iterable[Location]) -> list[Path]:
    """Each file as given, and the visible photos below each folder in name order."""
    found: list[Path] = []
    for path in map(Path, paths):
        if not path.is_dir():
            found.append(path)
            continue
        inside = sorted(
            file
            for file in path.rglob("*")
            if file.suffix.lower() in SUFFIXES
            and not file.is_dir()
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
        )
        if not inside:
            raise PolycaptionError(f"{path}: no photos in this folder")
        found += inside
    return list(dict.fromkeys(found))


def readable_photos(paths: Iterable[Location]) -> tuple[list[Path], list[str]]:
    """The photos at `paths` that can be read, and a message for each of the others. Raises if none can."""
    good, problems = [], []
    for path in find_photos(paths):
        try:
            read_photo(path)
            good.append(path)
        except PhotoError as error:
            problems.append(str(error))
    if not good:
        more = f" (and {len(problems) - 1} more files that cannot be read)" if len(problems) > 1 else ""
        raise PolycaptionError(problems[0] + more if problems else "no photos were given")
    return good, problems
