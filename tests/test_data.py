import json

import pytest
from conftest import contents

from polycaption.core._caption_files import read_captions
from polycaption.core._coco import read_labels

NOTES = "annotations/annotations_trainval2017.zip"


def test_samples_are_apart_and_add_up_to_the_whole(run, coco_server, tmp_path):
    for name, flags in {"whole": [], "first": ["--sample", 8], "rest": ["--sample", 12, "--skip", 8]}.items():
        assert run("data", "get", "coco", *flags, "--out", tmp_path / name)[0] == 0
    whole, first, rest = (contents(tmp_path / name / "images") for name in ("whole", "first", "rest"))
    assert (len(first), len(rest), first | rest) == (8, 12, whole)
    assert set(read_captions(tmp_path / "first/captions.json")) == set(map(str, first))
    assert set(read_labels(tmp_path / "first/instances.json")[0]) == set(map(str, first))
    assert {file.name for file in (tmp_path / "whole").iterdir()} == {
        "captions.json",
        "dataset.json",
        "images",
        "instances.json",
    }
    assert [name for name, _ in coco_server.asked].count(NOTES) == 1
    assert "holds another part of COCO" in run("data", "get", "--out", tmp_path / "first")[2][0]
    assert "has 20 photos, fewer than 21" in run("data", "get", "--sample", 21, "--out", tmp_path / "more")[2][0]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on_from_where_it_stopped(run, coco_server, tmp_path, ranges):
    coco_server.cut_after = 500
    status, _, (line,) = run("data", "get", "--out", tmp_path / "coco")
    assert (status, f"{NOTES}: cannot be fetched" in line) == (1, True)
    coco_server.cut_after, coco_server.ranges = None, ranges
    assert run("data", "get", "--out", tmp_path / "coco")[0] == 0
    assert coco_server.asked[3] == (NOTES, 1500 * ranges)
    assert len(json.loads((tmp_path / "coco/captions.json").read_text())["images"]) == 20


@pytest.mark.parametrize(
    ("name", "message"), [(NOTES, "its checksum"), ("val2017/000000000003.jpg", "cannot be fetched")]
)
def test_a_wrong_file_is_not_kept(run, coco_server, tmp_path, name, message):
    right, get = coco_server.files[name], ["data", "get", "--sample", 20, "--out", tmp_path / "coco"]
    coco_server.files[name] = right[::-1]
    status, _, (line,) = run(*get)
    assert (status, f"{name}: {message}" in line) == (1, True)
    assert right[::-1] not in contents(tmp_path).values()
    coco_server.files[name] = right
    assert run(*get)[0] == 0
    assert len(contents(tmp_path / "coco/images")) == 20
