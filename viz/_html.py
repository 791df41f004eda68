"""HTML from templates. They escape all that they are given, so captions and file names are always text."""

import base64
import io
from pathlib import Path

import jinja2
from PIL import Image

from polycaption.core._errors import PhotoError
from polycaption.core._photos import read_small
from polycaption.core._samples import sample_photos

_SAMPLE_NAMES = {str(path): name for name, path in sample_photos().items()}


def _number(value: float, form: str = ".1f") -> str:
    return format(value, form).replace("-", "−")


def _probability(p: float) -> str:
    return f"{p:.0f}" if p in (0, 1) else _number(p, ".3f" if p >= 0.001 else ".1e")


def photo_name(path: Path | str) -> str:
    return _SAMPLE_NAMES.get(str(path), Path(path).name.encode(errors="replace").decode())  # a name need not be Unicode


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {"number": _number, "probability": _probability, "photo_name": photo_name}


def drawn(template: str, macro: str, /, **values: object) -> str:
    return str(getattr(_TEMPLATES.get_template(f"{template}.html").module, macro)(**values))


def data_uri(image: Image.Image, side: int = 640, kind: str = "jpeg") -> str:
    """Pictures travel inside the answers, so that no visitor's photo has an address that another could open."""
    image, encoded = image.convert("RGB"), io.BytesIO()
    image.thumbnail((side, side))
    image.save(encoded, kind, quality=86)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"


def photo_uri(path: Path | None, side: int) -> str | None:
    try:
        return data_uri(read_small(path, side)[0], side) if path else None
    except PhotoError:
        return None
