import numpy as np
import pytest
from drawings import drawing
from PIL import Image, ImageCms, ImageOps

from polycaption.core import PolycaptionError, _photos, caption
from polycaption.core._photos import find_photos, read_photo, read_small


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


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tiff", ".avif", ".heic"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_in_every_format(tmp_path, suffix, orientation):
    exif, path = Image.Exif(), tmp_path / f"a{suffix}"
    exif[0x0112] = orientation
    stored = drawing("red")
    stored.save(tmp_path / "plain.png", exif=exif)
    stored.save(path, exif=exif.tobytes())
    upright = ImageOps.exif_transpose(Image.open(tmp_path / "plain.png"))
    assert same(read_photo(path), upright, 6)
    assert read_small(path, 32)[1] == upright.size


@pytest.mark.parametrize(
    "exif", [b"Exif\0\0II*\0\xff\xff\xff\x7f", b"Exif\0\0nonsense", b"Exif\0\0MM\0*\0\0\0\x08\0\x09\x01"]
)
@pytest.mark.filterwarnings("ignore:.*(EXIF|Truncated)")
def test_a_damaged_exif_block_is_ignored(tmp_path, exif):
    drawing("red").save(tmp_path / "a.jpg", exif=exif)
    assert same(read_photo(tmp_path / "a.jpg"), drawing("red"), 5)


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("P", "a.png"),
        ("L", "a.jpg"),
        ("LA", "a.png"),
        ("CMYK", "a.jpg"),
        ("CMYK", "a.tif"),
        ("I", "a.tif"),
        ("F", "a.tif"),
    ],
)
def test_modes(tmp_path, mode, name):
    clean = drawing("red" if mode in ("P", "CMYK") else "grey")
    clean.convert(mode).save(tmp_path / name)
    assert same(read_photo(tmp_path / name), clean, 4)


def test_an_embedded_profile_is_applied(tmp_path):
    """sRGB with its red and blue primaries swapped."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    for mode in ("RGB", "RGBA", "P"):
        drawing("blue").convert(mode).save(tmp_path / "a.png", icc_profile=swapped)
        assert same(read_photo(tmp_path / "a.png"), drawing("red"), 2)
    drawing("red").save(tmp_path / "a.png", icc_profile=b"damaged")
    assert same(read_photo(tmp_path / "a.png"), drawing("red"))


@pytest.mark.parametrize("kind", ["GIF", "WEBP", "PNG", "TIFF"])
def test_an_animation_under_a_wrong_name_gives_its_first_frame(tmp_path, kind):
    drawing("red").save(tmp_path / "a.jpg", kind, save_all=True, append_images=[drawing("blue")])
    assert same(read_photo(tmp_path / "a.jpg"), drawing("red"), 5)


def test_a_large_photo_is_decoded_small_and_boxes_are_in_its_own_pixels(tmp_path, monkeypatch):
    drawing("red", size=(8660, 5774)).save(tmp_path / "a.jpg")
    sizes, convert = [], _photos._in_srgb
    monkeypatch.setattr(_photos, "_in_srgb", lambda image: sizes.append(image.size) or convert(image))
    assert caption(tmp_path / "a.jpg")[0].box == (0, 0, 8660, 5774)
    assert max(sizes) == (2165, 1444)


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (12000, 300), (30000, 2)])
@pytest.mark.parametrize("method", ["grounded", "paper", "crop"])
def test_any_shape_gets_a_caption(size, method):
    captions = caption(drawing("red").resize(size), method=method)
    assert captions
    assert all(0 <= c.box[0] < c.box[2] <= size[0] and 0 <= c.box[1] < c.box[3] <= size[1] for c in captions)


@pytest.mark.parametrize(("height", "message"), [(12501, "has more than 250 megapixels"), (12500, "truncated")])
def test_the_limit_is_checked_before_decoding(tmp_path, height, message):
    (tmp_path / "a.pbm").write_bytes(f"P4 20000 {height} ".encode())
    with pytest.raises(PolycaptionError, match=rf"a\.pbm: .*{message}"):
        read_photo(tmp_path / "a.pbm")
