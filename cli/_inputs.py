"""The photos that a command is given, less those that cannot be read."""

from collections.abc import Iterable
from pathlib import Path

from polycaption.cli._terminal import say
from polycaption.core._caption_files import locate, read_captions
from polycaption.core._errors import PolycaptionError
from polycaption.core._photos import readable_photos

_NAMED = 20


class Inputs:
    def __init__(self, doing: str = "going on") -> None:
        self._doing = doing
        self.status = 0
        """What the command exits with."""

    def photos(self, paths: Iterable[Path]) -> list[Path]:
        photos, problems = readable_photos(paths)
        for problem in problems:
            say(f"{problem}; {self._doing} without it")
            self.status = 1
        return photos

    def captioned(
        self, images: Path, captions: Path | None, split: str | None = None, limit: int | None = None
    ) -> dict[Path, list[str]]:
        """The first `limit` photos of a caption file, with their captions. Without one, they lie in `images`."""
        listed = read_captions(captions or images, split)
        found = locate(images, listed)
        if missing := [name for name in listed if name not in found]:
            names = ", ".join(missing[:_NAMED]) + (", ..." if missing[_NAMED:] else "")
            problem = f"{captions or images}: {len(missing)} of its {len(listed)} photos are not in {images} ({names})"
            if not found:
                raise PolycaptionError(problem)
            if len(found) < (limit or len(listed)):
                say(f"{problem}; {self._doing} without them")
                self.status = 1
        gold = {photo: listed[name] for name, photo in list(found.items())[:limit]}
        return {photo: gold[photo] for photo in self.photos(gold)}
