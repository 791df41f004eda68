"""Regions and heat maps drawn over a photo."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from pytorch_grad_cam.utils.image import show_cam_on_image

from polycaption.core import Caption

_COLOURS = ("#56b4e9", "#e69f00", "#2fcf9f", "#f0e442", "#e38fbd", "#ff7a33")  # after Okabe and Ito
_SIDE = 640


def heat_overlay(photo: Image.Image, heat: np.ndarray) -> Image.Image:
    """`heat` (rows, columns), from 0 to 1, stretched over the photo."""
    stretched = np.asarray(Image.fromarray(heat.astype(np.float32)).resize(photo.size, Image.Resampling.BICUBIC))
    pixels = np.asarray(photo, dtype=np.float32) / 255
    return Image.fromarray(show_cam_on_image(pixels, stretched.clip(0, 1), use_rgb=True, colormap=cv2.COLORMAP_TURBO))


def regions_overlay(photo: Image.Image, captions: Sequence[Caption]) -> Image.Image:
    """Each caption's mask and box in a colour of its own, with its number from 1."""
    scale = _SIDE / max(photo.size)
    canvas = photo.resize((max(1, round(photo.width * scale)), max(1, round(photo.height * scale))))
    colours = [_COLOURS[i % len(_COLOURS)] for i in range(len(captions))]
    for caption, colour in zip(captions, colours, strict=True):
        if (pixels := caption._region.mask) is not None:
            mask = Image.fromarray(pixels.numpy()).convert("L").resize(canvas.size, Image.Resampling.BILINEAR)
            canvas.paste(colour, mask=mask.point(lambda value: value * 0.45))
            canvas.paste(colour, mask=mask.filter(ImageFilter.FIND_EDGES))

    draw, font, badge = ImageDraw.Draw(canvas), ImageFont.load_default(22), 30
    boxes = [[value * scale for value in caption.box] for caption in captions]
    for box, colour in zip(boxes, colours, strict=True):
        draw.rectangle(box, outline=colour, width=3)
    placed: list[tuple[float, float]] = []
    for number, (box, colour) in enumerate(zip(boxes, colours, strict=True), 1):
        x, y = min(box[0], canvas.width - badge), min(box[1], canvas.height - badge)
        while any(abs(x - px) < badge and abs(y - py) < badge for px, py in placed) and x < canvas.width - 2 * badge:
            x += badge
        placed.append((x, y))
        draw.rectangle((x, y, x + badge, y + badge), fill=colour)
        draw.text((x + badge / 2, y + badge / 2), str(number), "black", font, anchor="mm")
    return canvas
