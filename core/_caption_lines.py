"""The caption files that we write: a line of JSON a photo."""

import json
from pathlib import Path

VERSION = 1


def caption_line(photo: Path, **result: object) -> str:
    """`result` is the photo's `captions`, or the `error` that it gave."""
    return json.dumps({"image": str(photo), **result, "version": VERSION})
