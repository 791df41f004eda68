"""Many visitors, their files and memory, and the route for programs."""

import gc
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from browsing import eventually
from drawings import drawing
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from polycaption.core import caption
from polycaption.core.hbop._scene import Scene
from polycaption.viz._uploads import private_folder
from polycaption.viz._visitors import Offer, Visitors


def ask(visitors, action, value=None, who=0, tab="caption", query=None):
    request = {"visitor": f"{who:032x}", "tab": tab, "query": query or {}}
    answer = first = visitors.answer(request | {"action": action, "value": value})
    while answer["again"] is not None:
        answer = visitors.answer(request | {"action": "poll"})
    return first | answer


def arrived(name, content, who=0):
    path = private_folder() / "arrivals" / f"upload-{who}"
    path.write_bytes(content)
    return [{"path": str(path), "name": name}]


def photo(seed):
    drawing((seed * 37 % 256, seed % 256, 90), seed, (800, 600)).save(content := io.BytesIO(), "BMP")
    return content.getvalue()


def stored():
    return [file for file in private_folder().rglob("*") if file.is_file() and "arrivals" not in file.parts]


@pytest.fixture
def visitors():
    yield (visitors := Visitors(Offer()))
    visitors.dismiss(0)


def test_eight_visitors_at_once_get_their_own_results(visitors, tmp_path):
    def captions(who):
        return ask(visitors, "photos", arrived(f"{who}.bmp", photo(who), who), who, query={"caption_seed": str(who)})

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(captions, range(8)))
    for who, answer in enumerate(answers):
        (tmp_path / "a.bmp").write_bytes(photo(who))
        assert f"{who}.bmp" in answer["panels"]["viewer"]
        assert all(
            item.text.replace("'", "&#39;") in answer["panels"]["chosen"]
            for item in caption(tmp_path / "a.bmp", seed=who)
        )


def test_memory_and_files_are_flat_over_200_uploads(visitors):
    sizes = []
    for n in range(200):
        ask(visitors, "photos", arrived("a.bmp", photo(n)), query={"method": "greedy", "n": "1", "levels": ""})
        if n in (49, 199):
            gc.collect()
            sizes.append(psutil.Process().memory_info().rss)
    assert sizes[1] - sizes[0] < 100e6  # kept, the photos alone would be 290 MB
    assert sum(type(item) is Scene for item in gc.get_objects()) < 10
    assert len(stored()) == 1


def test_a_batch_goes_on_while_nobody_looks(visitors):
    uploads = [upload for n in range(3) for upload in arrived(f"{n}.bmp", photo(n), n)]
    visitors.answer({"visitor": f"{0:032x}", "tab": "caption", "action": "photos", "value": uploads})
    eventually(lambda: visitors._present[f"{0:032x}"].tab("caption")._batch.finished)


def test_a_visitor_who_left_is_freed():
    visitors = Visitors(Offer(), patience=2)
    ask(visitors, "photos", arrived("a.bmp", photo(0)))
    assert (len(stored()), private_folder().stat().st_mode & 0o077) == (1, 0)
    eventually(lambda: not stored() and not visitors._present)


def test_an_upload_stays_in_its_folder(visitors, tmp_path):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name in ("../../../out.bmp", f"{tmp_path}/out.bmp", "C:\\..\\out.bmp"):
            archive.writestr(name, photo(0))
    ask(visitors, "photos", arrived("photos.zip", content.getvalue()))
    assert (len(stored()), list(tmp_path.iterdir())) == (3, [])

    (own := tmp_path / "own.bmp").write_bytes(photo(1))
    assert "did not arrive" in ask(visitors, "photos", [{"path": str(own), "name": "a.bmp"}])["notice"]
    assert own.exists()
    assert ask(visitors, "photos", arrived("a.zip", b"words"))["notice"] == "a.zip: File is not a zip file"


def test_long_text_is_refused(visitors):
    assert "at most 300 characters" in ask(visitors, "sentence", "a" * 301)["notice"]


def test_the_caption_route(app, photos):
    client = Client(app.local_url, verbose=False, analytics_enabled=False)
    answer = client.predict(handle_file(photos / "red.png"), method="paper", n=2, api_name="/caption")
    assert [item["text"] for item in answer["captions"]] == [
        c.text for c in caption(photos / "red.png", method="paper", n=2)
    ]
    assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/caption"]
    (photos / "bad.jpg").write_text("words")
    with pytest.raises(AppError, match=r"^bad\.jpg: not a photo"):
        client.predict(handle_file(photos / "bad.jpg"), api_name="/caption")
    client.close()
