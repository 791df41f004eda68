"""An experiment's folder, which keeps each finished piece of work so that an interrupted run can go on."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from polycaption.core._errors import PolycaptionError
from polycaption.core._files import drop_scratch, read_json, require_unused, write_text

VERSION = 1


def fingerprint(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:24]


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=1))


class Journal:
    def __init__(self, folder: Path, settings: dict[str, object], *, resume: bool) -> None:
        """`settings` are all that the kept work depends on, apart from each piece's own key."""
        self._folder = folder
        path, self._settings = folder / "experiment.json", {"version": VERSION, **settings}
        if resume:
            drop_scratch(folder)
        if not path.exists():
            require_unused(folder)
        elif not resume:
            raise PolycaptionError(f"{folder}: holds an experiment already; pass --resume or choose another name")
        else:
            stored = read_json(path)
            for name, value in self._settings.items():
                if not isinstance(stored, dict) or stored.get(name) != value:
                    raise PolycaptionError(f"{path}: was begun with another {name}, so it cannot be resumed")

    def folder(self, name: str) -> Path:
        """A place for kept work."""
        if not (settings := self._folder / "experiment.json").exists():
            write_json(settings, self._settings)
        return self._folder / name

    def once(self, key: Sequence[object], work: Callable[[], Any], keep: Callable[[Any], bool] = lambda _: True) -> Any:
        """What `work` returns, which must be JSON, or what it returned for this `key` before."""
        path = self._folder / "pieces" / f"{fingerprint(key)}.json"
        if not path.exists():
            if not keep(result := work()):
                return result
            write_json(self.folder("pieces") / path.name, result)
        return read_json(path)
