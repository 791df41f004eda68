import json

import pytest

from polycaption.core import PolycaptionError
from polycaption.core._caption_files import locate, read_captions

EXPECTED = {"a.jpg": ["A café, at night", "Lights"], "b.jpg": ["A dog"]}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("captions.txt", 'image,caption\na.jpg,"A café, at night"\na.jpg,Lights\nb.jpg,A dog'),
        ("excel.CSV", "Image;Caption\r\na.jpg;A café, at night\r\n;\r\na.jpg;Lights\r\nb.jpg; A  dog \r\n"),
        ("other.tsv", "\ntext\tid\tfile_name\nA café, at night\t1\ta.jpg\nLights\t2\ta.jpg\nA dog\t3\tb.jpg\n"),
        ("titled.csv", 'My photos,\n,\nFile Name,Caption\na.jpg,"A café, at night"\na.jpg,Lights\nb.jpg,A dog'),
        ("Flickr8k.token.txt", "a.jpg#0\tA café, at night\r\na.jpg#1\tLights\r\n\r\nb.jpg#0\tA dog\r\n"),
        (
            "metadata.jsonl",
            '{"file_name": "a.jpg", "text": ["A café, at night", "Lights"]}\n\n{"image": "c.jpg", "error": "empty"}\n'
            '{"image": "b.jpg", "captions": [{"text": "A dog"}], "version": 1}',
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_tables_as_people_save_them(tmp_path, name, content, encoding):
    (tmp_path / name).write_bytes(content.encode(encoding))
    assert read_captions(tmp_path / name) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the first row must name"),
        (b"a.jpg,A dog\n", "the first row must name"),
        (b"image,caption\n", "holds no captions"),
        (b"image,caption\na.jpg,A dog, running\n", "the row 'a.jpg,A dog,running' does not fit the header"),
        (b'image,caption\na.jpg,"A dog\nb.jpg,A cat\n', "cannot be read as a table"),
        ("image,caption\na.jpg,Собака бежит по полю\n".encode("cp1251"), "not text in UTF-8"),
    ],
)
def test_tables_that_cannot_be_read(tmp_path, content, message):
    (tmp_path / "captions.csv").write_bytes(content)
    with pytest.raises(PolycaptionError, match=rf"captions\.csv: {message}"):
        read_captions(tmp_path / "captions.csv")


def test_nocaps_and_hugging_faces_metadata(tmp_path):
    image = {"id": 0, "file_name": "0013ea.jpg", "open_images_id": "0013ea", "domain": "in-domain"}
    nocaps = {"licenses": [], "images": [image], "annotations": [{"image_id": 0, "id": 0, "caption": "A café."}]}
    (tmp_path / "nocaps.json").write_text(json.dumps(nocaps, ensure_ascii=False), encoding="utf-8-sig")
    (tmp_path / "metadata.jsonl").write_bytes('{"File_Name": "0013ea.jpg", "text": "A café."}\r\n\r\n'.encode("utf-16"))
    assert read_captions(tmp_path / "nocaps.json") == read_captions(tmp_path) == {"0013ea.jpg": ["A café."]}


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


def test_cc3m_and_coco_results_find_their_photos_by_number(tmp_path):
    for name in ("00000/000000001.jpg", "COCO_val2014_000000000042.jpg"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (table := tmp_path / "train.tsv").write_text('a "lost" one\thttp://a.example/0\na bee\thttps://a.example/1\n')
    (results := tmp_path / "results.json").write_text('[{"image_id": 42, "caption": "a dog"}]')
    assert read_captions(table) == {"0": ['a "lost" one'], "1": ["a bee"]}
    assert locate(tmp_path, read_captions(table)) == {"1": tmp_path / "00000/000000001.jpg"}
    assert locate(tmp_path, read_captions(results)) == {"42": tmp_path / "COCO_val2014_000000000042.jpg"}


def test_a_moved_photo_is_found_and_a_missing_one_is_not_mistaken_for_its_namesake(tmp_path):
    (tmp_path / "cats").mkdir()
    for name in ("cats/one.jpg", "Two.PNG"):
        (tmp_path / name).touch()
    found = locate(tmp_path, ["cats/one.jpg", "dogs/one.jpg", "C:\\old\\two.jpg"])
    assert found == {"cats/one.jpg": tmp_path / "cats/one.jpg", "C:\\old\\two.jpg": tmp_path / "Two.PNG"}


def test_a_folder_with_captions_beside_its_photos(tmp_path):
    for name, text in {"a.jpg": "", "a.TXT": "A café, at night\r\n\r\nLights", "b.jpg": "", "b.txt": "A dog"}.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    (tmp_path / "uncaptioned.jpg").touch()
    assert read_captions(tmp_path) == EXPECTED
