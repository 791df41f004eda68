"""A small COCO on loopback, laid out as the official one."""

import hashlib
import http.server
import io
import json
import threading
import zipfile
from contextlib import contextmanager

from drawings import drawing

COLOURS = ("red", "green", "blue", "yellow")


def _zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def _files():
    photos = {}
    for i in range(20):
        drawing(COLOURS[i % 4], i).save(content := io.BytesIO(), "JPEG")
        photos[f"val2017/{i:012}.jpg"] = content.getvalue()
    images = [{"id": i, "file_name": f"{i:012}.jpg", "width": 96, "height": 64} for i in range(20)]
    kinds = {
        "captions": {"annotations": [{"image_id": i, "caption": f"a {COLOURS[i % 4]} square"} for i in range(20)]},
        "instances": {
            "annotations": [{"image_id": i, "category_id": i % 4, "segmentation": [[1, 2]]} for i in range(20)],
            "categories": [{"id": i, "name": colour} for i, colour in enumerate(COLOURS)],
        },
    }
    notes = {f"annotations/{kind}_val2017.json": json.dumps({"images": images, **own}) for kind, own in kinds.items()}
    return photos | {"annotations/annotations_trainval2017.zip": _zipped(notes), "zips/val2017.zip": _zipped(photos)}


class _Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        if name not in server.files:
            return self.send_error(404)
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.ranges
        body = server.files[name][start:]
        server.asked.append((name, start))
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cut_after])

    def log_message(self, *arguments):
        pass


@contextmanager
def mirror(patch):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files, server.asked, server.cut_after, server.ranges = _files(), [], None, True
        sums = {name: (hashlib.sha256(data).hexdigest(), len(data)) for name, data in server.files.items()}
        patch.setattr("polycaption.core._coco_download._ARCHIVES", sums)
        patch.setenv("POLYCAPTION_COCO", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
