import csv
import io
import json

import pytest
from conftest import contents

from polycaption.core import caption
from polycaption.core._caption_files import read_captions
from polycaption.core._caption_output import write_csv

QUICK = ["--method", "nucleus", "-n", 2]


@pytest.mark.parametrize(("flags", "name"), [([], "a.jsonl"), ([], "a.CSV"), (["--format", "coco"], "a.json")])
def test_what_is_written_reads_back(run, photos, tmp_path, flags, name):
    (photos / "red.png").rename(photos / "красный, 1.png")
    (photos / "bad.jpg").touch()
    assert run("caption", photos, *QUICK, *flags, "--out", tmp_path / name)[0] == 1
    expected = {
        str(photo): [item.text for item in caption(photo, method="nucleus", n=2)][: 1 if flags else 2]
        for photo in photos.glob("*.png")
    }
    assert read_captions(tmp_path / name) == expected
    assert {file.name for file in tmp_path.iterdir()} == {"photos", name}


def test_cocos_tools_load_the_results(run, photos, tmp_path):
    from pycocotools.coco import COCO

    photo = (photos / "red.png").rename(photos / "COCO_val2014_000000000042.png")
    (tmp_path / "gold.json").write_text(json.dumps({"info": {}, "images": [{"id": 42}], "annotations": []}))
    out = run("caption", photo, *QUICK, "--format", "coco")[1]
    loaded = COCO(tmp_path / "gold.json").loadRes(json.loads(out)).imgToAnns[42]
    assert [note["caption"] for note in loaded] == [caption(photo, method="nucleus", n=2)[0].text]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1"])
def test_a_spreadsheet_runs_nothing(text):
    write_csv(
        [{"image": text, "captions": [{"text": text, "level": "whole", "box": [0, 0, 1, 1]}]}], file := io.StringIO()
    )
    assert file.getvalue()[0] == "\ufeff"
    assert list(csv.reader(io.StringIO(file.getvalue())))[1][:2] == [f"'{text}"] * 2


def test_text_files_go_beside_the_photos_and_over_nothing(run, photos):
    (photos / "red.jpg").write_bytes((photos / "blue.png").read_bytes())
    (photos / "green.txt").write_text("mine")
    before, command = contents(photos), ["caption", photos, *QUICK, "--format", "txt"]
    assert "green.txt: already exists" in run(*command)[2][0]
    assert contents(photos) == before
    assert run(*command, "--resume")[0] == 0
    found = read_captions(photos)
    assert (found["green.png"], found["red.jpg"]) == (["mine"], found["blue.png"])
    assert found["red.png"] == [item.text for item in caption(photos / "red.png", method="nucleus", n=2)]
    run(*command, "--overwrite")
    assert len(read_captions(photos)["green.png"]) == 2
