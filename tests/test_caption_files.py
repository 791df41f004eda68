import json

import pytest

from polycaption.core import PolycaptionError
from polycaption.core._caption_files import read_captions

EXPECTED = {"a.jpg": ["A café, at night", "Lights"], "b.jpg": ["A dog"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("captions.txt", 'image,caption\na.jpg,"A café, at night"\na.jpg,Lights\nb.jpg,A dog'),
        ("excel.CSV", "\ufeffImage;Caption\r\na.jpg;A café, at night\r\n;\r\na.jpg;Lights\r\nb.jpg; A  dog \r\n"),
        ("other.tsv", "\ntext\tid\tfile_name\nA café, at night\t1\ta.jpg\nLights\t2\ta.jpg\nA dog\t3\tb.jpg\n"),
    ],
)
def test_tables_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_captions(tmp_path / name) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the first row must name"),
        (b"a.jpg,A dog\n", "the first row must name"),
        (b"image,caption\n", "holds no captions"),
        (b"image,caption\na.jpg,A dog, running\n", "the row 'a.jpg,A dog,running' does not fit the header"),
        (b'image,caption\na.jpg,"A dog\nb.jpg,A cat\n', "cannot be read as a table"),
        ("image,caption\na.jpg,café\n".encode("cp1252"), "not in UTF-8"),
    ],
)
def test_tables_that_cannot_be_read(tmp_path, content, message):
    (tmp_path / "captions.csv").write_bytes(content)
    with pytest.raises(PolycaptionError, match=rf"captions\.csv: {message}"):
        read_captions(tmp_path / "captions.csv")


def test_a_karpathy_file_and_its_splits(tmp_path):
    images = [
        {"filename": "a.jpg", "filepath": "val", "split": "test", "sentences": [{"raw": "A cat"}]},
        {"filename": "b.jpg", "split": "train", "sentences": [{"raw": "A dog"}]},
    ]
    (path := tmp_path / "dataset.json").write_text(json.dumps({"images": images}))
    assert read_captions(path) == {"val/a.jpg": ["A cat"], "b.jpg": ["A dog"]}
    assert read_captions(path, "test") == {"val/a.jpg": ["A cat"]}
    with pytest.raises(PolycaptionError, match="no captions in the split 'tset'"):
        read_captions(path, "tset")
