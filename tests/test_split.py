import json

import pytest

from polycaption.core._caption_files import read_captions

CATEGORIES = {
    1: ("person", "person"),
    17: ("cat", "animal"),
    18: ("dog", "animal"),
    3: ("car", "vehicle"),
    6: ("bus", "vehicle"),
}
PHOTOS = {
    "cat": [17],
    "cat2": [17, 1],
    "cat3": [17],
    "dog": [18],
    "car": [3],
    "car2": [3, 18],
    "bus": [6],
    "mixed": [17, 18],
    "man": [1],
    "none": [],
}


@pytest.fixture
def split(run, tmp_path):
    images = [{"id": i, "file_name": name} for i, name in enumerate(PHOTOS)]
    instances = {
        "images": images,
        "categories": [{"id": i, "name": name, "supercategory": family} for i, (name, family) in CATEGORIES.items()],
        "annotations": [
            {"image_id": i, "category_id": c} for i, present in enumerate(PHOTOS.values()) for c in present
        ],
    }
    captions = {"images": images, "annotations": [{"image_id": i, "caption": f"é {n}"} for i, n in enumerate(PHOTOS)]}

    def split(*flags, encoding="utf-8", swapped=False):
        files = [tmp_path / "instances.json", tmp_path / "captions.json"]
        for file, content in zip(files, (instances, captions), strict=True):
            file.write_text(json.dumps(content, ensure_ascii=False), encoding=encoding)
        return run("split", "--instances", files[swapped], "--captions", files[1], "--out", tmp_path / "out", *flags)

    return split


def part(tmp_path, name):
    return set(read_captions(tmp_path / "out" / f"{name}.json"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_supercategory_is_shared_out_and_person_is_common(split, tmp_path, encoding):
    assert split(encoding=encoding)[0] == 0
    sides = json.loads((tmp_path / "out/categories.json").read_text())
    assert (sides["a"], sides["b"]) == (["cat", "bus"], ["dog", "car"])
    assert part(tmp_path, "a") == {"cat", "cat2", "cat3", "bus", "man"}
    assert part(tmp_path, "b") == {"dog", "car", "car2", "man"}
    assert part(tmp_path, "others") == {"mixed", "none"}
    assert read_captions(tmp_path / "out/a.json")["bus"] == ["é bus"]


def test_three_sides(split, tmp_path):
    split("--sides", 3)
    sides = json.loads((tmp_path / "out/categories.json").read_text())
    assert sorted(name for side in "abc" for name in sides[side]) == ["bus", "car", "cat", "dog"]
    assert all(sides[side] and part(tmp_path, side) > {"man"} for side in "abc")


def test_the_papers_sets(split, tmp_path):
    split("--paper-sets")
    assert part(tmp_path, "a") == {"dog", "car", "car2", "man"}


def test_held_out_photos_are_in_no_other_part(split, tmp_path):
    split("--hold-out", "0.3")
    held = part(tmp_path, "held-out")
    assert part(tmp_path, "all") == PHOTOS.keys() - held
    assert not held & (part(tmp_path, "a") | part(tmp_path, "b"))


def test_the_wrong_kind_of_file_is_named(split, tmp_path):
    status, _, (line,) = split(swapped=True)
    assert status == 1
    assert "captions.json: not a COCO instances file" in line
    assert not (tmp_path / "out").exists()
