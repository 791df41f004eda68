"""Regions and heat maps drawn over a photo."""

import textwrap
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from pytorch_grad_cam.utils.image import show_cam_on_image

from polycaption.core import Caption
from polycaption.core.hbop._hierarchy import WHOLE, Region

_COLOURS = ("#56b4e9", "#e69f00", "#2fcf9f", "#f0e442", "#e38fbd", "#ff7a33")  # after Okabe and Ito
_BADGE, _LINE = 30, 26


def fitted(photo: Image.Image, side: int = 640) -> Image.Image:
    scale = side / max(photo.size)
    return photo.resize((max(1, round(photo.width * scale)), max(1, round(photo.height * scale))))


def heat_overlay(photo: Image.Image, heat: np.ndarray) -> Image.Image:
    """`heat` (rows, columns), from 0 to 1, stretched over the photo."""
    stretched = np.asarray(Image.fromarray(heat.astype(np.float32)).resize(photo.size, Image.Resampling.BICUBIC))
    pixels = np.asarray(photo, dtype=np.float32) / 255
    return Image.fromarray(show_cam_on_image(pixels, stretched.clip(0, 1), use_rgb=True, colormap=cv2.COLORMAP_TURBO))


def _in_pixels(box: Sequence[float], photo: Image.Image) -> list[float]:
    return [share * length for share, length in zip(box, photo.size * 2, strict=True)]


def _lit(photo: Image.Image, mask: Image.Image) -> Image.Image:
    return Image.composite(photo, photo.point(lambda value: value * 0.3), mask)


def mask_overlay(photo: Image.Image, region: Region, *, box: bool = True) -> Image.Image:
    """The region outlined, and the rest darkened."""
    if region is WHOLE:
        return photo
    if region.mask is None:
        mask = Image.new("L", photo.size)
        ImageDraw.Draw(mask).rectangle(_in_pixels(region.box, photo), 255)
    else:
        mask = Image.fromarray(region.mask.numpy()).convert("L").resize(photo.size, Image.Resampling.BILINEAR)
    canvas = _lit(photo, mask)
    canvas.paste(_COLOURS[3], mask=mask.filter(ImageFilter.FIND_EDGES))
    for own in region.boxes.tolist() if box else ():
        ImageDraw.Draw(canvas).rectangle(_in_pixels(own, photo), outline="white")
    return canvas


def patches_overlay(photo: Image.Image, region: Region, grid: int, of_mask: bool) -> Image.Image:
    patches = region.mask_patches(grid) if of_mask else region.patches(grid)
    chosen = Image.fromarray(patches.view(grid, grid).numpy()).convert("L")
    canvas = _lit(photo, chosen.resize(photo.size, Image.Resampling.NEAREST))
    draw = ImageDraw.Draw(canvas, "RGBA")
    for share in np.arange(1, grid) / grid:
        for line in ((share, 0, share, 1), (0, share, 1, share)):
            draw.line(_in_pixels(line, photo), "#ffffff70")
    return canvas


def poster(photo: Image.Image, captions: Sequence[Caption], heat: tuple[str, np.ndarray] | None) -> Image.Image:
    """The captions' numbered boxes with the captions below, and beside them one text's heat map."""
    lines = [(i, line) for i, c in enumerate(captions) for line in textwrap.wrap(f"{i + 1}. {c.text}", 64)]
    width, font = max(photo.width, 640), ImageFont.load_default(19)
    sheet = Image.new("RGB", (width * (2 if heat else 1), photo.height + _LINE * (max(len(lines), 4) + 1)), "#16161d")
    sheet.paste(photo)
    draw, placed = ImageDraw.Draw(sheet), list[tuple[float, float]]()
    for i, caption in enumerate(captions):
        box, colour = _in_pixels(caption._region.box, photo), _COLOURS[i % len(_COLOURS)]
        draw.rectangle(box, outline=colour, width=3)
    for i, caption in enumerate(captions):
        x, y, *_ = _in_pixels(caption._region.box, photo)
        while any(abs(x - px) < _BADGE and abs(y - py) < _BADGE for px, py in placed):
            x += _BADGE
        placed.append((x, y))
        draw.rectangle((x, y, x + _BADGE, y + _BADGE), fill=_COLOURS[i % len(_COLOURS)])
        draw.text((x + _BADGE / 2, y + _BADGE / 2), str(i + 1), "black", font, anchor="mm")
    for row, (i, line) in enumerate(lines):
        draw.text((12, photo.height + _LINE * (row + 0.5)), line, _COLOURS[i % len(_COLOURS)], font)
    if heat:
        sheet.paste(heat_overlay(photo, heat[1]), (width, 0))
        draw.text((width + 12, photo.height + _LINE / 2), textwrap.fill(heat[0], 64), "white", font)
    return sheet
