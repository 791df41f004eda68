import numpy as np
import pytest
from conftest import drawing
from PIL import Image

from polycaption.core import PolycaptionError
from polycaption.core._photos import find_photos, read_photo


def same(a, b, tolerance=0):
    return a.size == b.size and np.abs(np.asarray(a, float) - np.asarray(b, float)).mean() <= tolerance


@pytest.mark.parametrize("name", ["a.png", "a.JPG", "a.webp", "a.tiff", "a.gif", "a.heic", "a.avif", "фото 1.bmp"])
def test_formats(tmp_path, name):
    drawing("red").save(tmp_path / name)
    assert same(read_photo(*find_photos([tmp_path])), drawing("red"), 5)


def test_a_rotated_photo_is_turned_upright_once(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    drawing("red").transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.png", exif=exif)
    assert same(read_photo(read_photo(tmp_path / "a.png")), drawing("red"))


def test_transparency_goes_on_white(tmp_path):
    Image.new("RGBA", (4, 4), (0, 0, 0, 0)).save(tmp_path / "a.png")
    assert read_photo(tmp_path / "a.png").getpixel((0, 0)) == (255, 255, 255)


def test_sixteen_bits_are_scaled(tmp_path):
    Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)).save(tmp_path / "a.png")
    assert read_photo(tmp_path / "a.png").getpixel((0, 0)) == (100, 100, 100)


def test_a_truncated_photo_is_named(tmp_path):
    drawing("red", size=(400, 400)).save(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:2000])
    with pytest.raises(PolycaptionError, match=r"a\.jpg: .*truncated"):
        read_photo(tmp_path / "a.jpg")


def test_folders_are_read_recursively_without_hidden_files_and_others(tmp_path):
    for name in ("b.jpg", "sub/a.png", "._b.jpg", ".cache/c.jpg", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_photos([tmp_path]) == [tmp_path / "b.jpg", tmp_path / "sub/a.png"]
