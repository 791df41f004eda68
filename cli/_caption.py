"""polycaption caption"""

import io
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from polycaption.cli._terminal import say
from polycaption.core import _cluster
from polycaption.core._caption_output import Beside, File, Output, Result, Stream
from polycaption.core._errors import PhotoError, PolycaptionError
from polycaption.core._photos import find_photos
from polycaption.core._progress import track

_SETTINGS = ("method", "n", "seed", "every_region", "agent", "box")


def run(arguments: Namespace) -> int:
    settings = {name: getattr(arguments, name) for name in _SETTINGS}
    output = _output(arguments, settings)
    photos, failed = output.todo, output.failed
    if _cluster.is_joined():
        if (agent := settings["agent"]) and Path(agent).is_dir() and agent not in _shipped():
            settings["agent"] = str(Path(agent).resolve())
        results = _cluster.mapped(partial(_describer, settings), [str(photo.resolve()) for photo in photos], block=4)
    else:
        results = map(_describer(settings), map(str, photos))
    for photo, result in zip(track("Captioning", photos), results, strict=True):
        if "error" in result:
            result["error"], failed = result["error"].replace(str(photo.resolve()), str(photo)), True
            say(result["error"])
        output.add(photo, result)
    output.finish()
    return int(failed)


def _shipped() -> list[str]:
    from polycaption.core.mhcg._store import shipped_agents

    return shipped_agents()


def _describer(settings: dict[str, Any]) -> Callable[[str], Result]:
    from polycaption.core._captioning import captioner

    captions_of = captioner(**settings)

    def describe(photo: str) -> Result:
        try:
            return {"captions": [caption._as_json() for caption in captions_of(photo)]}
        except PhotoError as error:
            return {"error": str(error)}

    return describe


def _output(arguments: Namespace, settings: dict[str, Any]) -> Output:
    photos, out = find_photos(arguments.paths), arguments.out
    kind = arguments.format or ("csv" if out and out.suffix.lower() == ".csv" else "jsonl")
    flags = {"overwrite": arguments.overwrite, "resume": arguments.resume}
    if kind == "txt":
        if out:
            raise PolycaptionError("--format txt writes beside each photo, so it takes no --out")
        return Beside(photos, **flags)
    if out and (not out.exists() or out.is_file() or out.is_dir()):
        return File(photos, out, kind, settings, **flags)
    if arguments.resume:
        raise PolycaptionError("--resume needs the --out file to go on with")
    stream = out.open("w") if out else sys.stdout  # a pipe or a device, which cannot be staged
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(encoding="utf-8", newline="", line_buffering=True)
    return Stream(photos, kind, partial(tqdm.write, file=stream), stream)
