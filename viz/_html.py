"""Small pieces of HTML. Whatever comes from a user or a model goes through `text`."""

import base64
import html
import io

from PIL import Image


def text(value: object) -> str:
    return html.escape(str(value))


def picture(image: Image.Image, description: str, side: int = 640) -> str:
    image = image.copy()
    image.thumbnail((side, side))
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=88)
    return (
        f'<img alt="{text(description)}" src="data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}">'
    )


def placeholder(message: str) -> str:
    return f'<div class="placeholder">{text(message)}</div>'
