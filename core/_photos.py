"""The one photo reader, and finding photos in folders."""

import contextlib
import io
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, UnidentifiedImageError

from polycaption.core._errors import PhotoError, PolycaptionError, cause
from polycaption.core._progress import track

Location = str | os.PathLike[str]
Photo = Location | Image.Image
SUFFIXES = (".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
MOST_PIXELS = 250_000_000
MODELS_SIDE = 1024
"""No model sees more of a photo than this, along its longer side."""

_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP", "PPM", "JPEG2000")  # EPS would run Ghostscript
_TURN = Image.Transpose
_UPRIGHT = {2: _TURN.FLIP_LEFT_RIGHT, 3: _TURN.ROTATE_180, 4: _TURN.FLIP_TOP_BOTTOM}
_SIDEWAYS = {5: _TURN.TRANSPOSE, 6: _TURN.ROTATE_270, 7: _TURN.TRANSVERSE, 8: _TURN.ROTATE_90}

pillow_heif.register_heif_opener()
# Pillow refuses twice its setting, from the header alone, and warns from the setting on.
Image.MAX_IMAGE_PIXELS = MOST_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_photo(photo: Photo) -> Image.Image:
    """The photo upright, in 8-bit sRGB, with anything transparent on white."""
    return read_small(photo, None)[0]


def read_small(photo: Photo, side: int | None = MODELS_SIDE) -> tuple[Image.Image, tuple[int, int]]:
    """The same, reduced to fit a square of this `side`, and the upright photo's own size."""
    if isinstance(photo, Image.Image):
        return _upright(photo, photo.size, side)
    try:
        with Image.open(photo, formats=_FORMATS) as image:
            size = image.size
            if side and image.format in ("JPEG", "MPO"):  # these decode at down to an eighth of their size
                image.draft(None, (side, side))
            return _upright(image, size, side)
    except UnidentifiedImageError as error:
        problem = "not a photo in a known format, or damaged" if Path(photo).stat().st_size else "the file is empty"
        raise PhotoError(f"{photo}: {problem}") from error
    except Image.DecompressionBombError as error:
        raise PhotoError(f"{photo}: has more than {MOST_PIXELS // 10**6} megapixels; reduce it first") from error
    except Exception as error:  # each decoder has errors of its own
        raise PhotoError(f"{photo}: {cause(error)}") from error


def _upright(image: Image.Image, size: tuple[int, int], side: int | None) -> tuple[Image.Image, tuple[int, int]]:
    image.load()  # which turns a TIFF, and drops its tag
    turn = None
    with contextlib.suppress(Exception):  # viewers, too, show a photo with a damaged EXIF block as it is stored
        turn = (_UPRIGHT | _SIDEWAYS).get(image.getexif().get(ExifTags.Base.Orientation, 1))
    image = _in_srgb(image)
    if turn is not None:
        image = image.transpose(turn)
    if side:
        image.thumbnail((side, side), Image.Resampling.BICUBIC)
    return image, (size[1], size[0]) if turn in _SIDEWAYS.values() else size


def _in_srgb(image: Image.Image) -> Image.Image:
    profile, grey, alpha = image.info.get("icc_profile"), Image.getmodebase(image.mode) == "L", None
    if image.mode[0] in "IF":  # Pillow's own conversion clips these at 255
        values = np.asarray(image)
        white = next((top for top in (1, 255) if ";16" not in image.mode and values.max() <= top), 65535)
        image = Image.fromarray((values * np.float32(255 / white)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    if profile:
        image = image if image.mode in ("CMYK", "LAB") else image.convert("L" if grey else "RGB")
        with contextlib.suppress(ImageCms.PyCMSError):  # a profile that does not fit the photo is as good as none
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    image = image.convert("RGB")
    if alpha:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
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
    for path in track("Reading photos", find_photos(paths)):
        try:
            read_small(path, 64)
            good.append(path)
        except PhotoError as error:
            problems.append(str(error))
    if not good:
        more = f" (and {len(problems) - 1} more files that cannot be read)" if len(problems) > 1 else ""
        raise PolycaptionError(problems[0] + more if problems else "no photos were given")
    return good, problems
