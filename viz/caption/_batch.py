"""Several uploads, captioned into one file."""

from dataclasses import dataclass, field
from pathlib import Path

from polycaption.core._caption_lines import caption_line
from polycaption.core._captioning import scene_captions
from polycaption.core._errors import PhotoError
from polycaption.core._progress import report
from polycaption.core.hbop._scene import Caption, scene_of
from polycaption.viz.caption._settings import CaptionChoices


@dataclass
class Batch:
    files: list[Path]
    folder: Path
    settings: CaptionChoices
    results: list[list[Caption] | str] = field(default_factory=list)
    """For each file so far, its captions or its error."""

    @property
    def names(self) -> list[Path]:
        return [file.relative_to(self.folder) for file in self.files]

    @property
    def finished(self) -> bool:
        return len(self.results) == len(self.files)

    def caption_next(self) -> None:
        """One photo a job, so that visitors' batches take turns."""
        place, settings = len(self.results), self.settings
        report("Captioning the uploads", place, len(self.files))
        try:
            scene = scene_of(self.files[place]).regrouped(settings.grouping)
            self.results.append(list(scene_captions(scene, settings.method, settings.n, settings.caption_seed)))
        except PhotoError as error:
            self.results.append(str(error).replace(str(self.files[place]), str(self.names[place])))

    def lines(self) -> str:
        return "".join(
            (
                caption_line(name, error=result)
                if isinstance(result, str)
                else caption_line(name, captions=[caption._as_json() for caption in result])
            )
            + "\n"
            for name, result in zip(self.names, self.results, strict=False)
        )
