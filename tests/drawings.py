import random

from PIL import Image, ImageDraw


def drawing(colour, seed=0, size=(96, 64)):
    chance = random.Random(seed)
    image = Image.new("RGB", size, "white")
    x, y = chance.randrange(12), chance.randrange(8)
    ImageDraw.Draw(image).rectangle((x, y, x + size[0] * 3 // 4, y + size[1] * 3 // 4), fill=colour)
    return image
