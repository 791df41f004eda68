"""What a visitor can do in the Caption tab."""

import io
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt

from polycaption.core._caption_lines import caption_line
from polycaption.core._errors import PolycaptionError
from polycaption.core._methods import METHODS
from polycaption.core.hbop._scene import Caption
from polycaption.viz._choosing_photos import readable, sample_named, sample_thumbnails, uploaded_files
from polycaption.viz._html import drawn
from polycaption.viz._overlays import poster
from polycaption.viz._tab import LONGEST_TEXT, Tab
from polycaption.viz._uploads import Upload
from polycaption.viz._visitors import Visitor
from polycaption.viz.caption._batch import Batch
from polycaption.viz.caption._settings import CaptionChoices
from polycaption.viz.caption._study import Study
from polycaption.viz.caption._views import Selection, Views

_Share = Annotated[float, Field(ge=0, le=1)]
_MOST_OWN = 10


class CaptionTab(Tab[CaptionChoices]):
    def __init__(self, visitor: Visitor) -> None:
        super().__init__(visitor, CaptionChoices())
        self._batch: Batch | None = None
        self._study_photo(sample_named(self.settings.sample))

    def _study_photo(self, path: Path) -> None:
        self._study = Study(path, self.settings, self.work)
        self.work.cancel()
        self.memo, self._selection = self._study.memo, Selection()
        self._own: list[str] = []

    def panels(self) -> dict[str, str]:
        study, batch = self._study, self._batch
        if batch and not batch.finished:
            self.side_work.start(batch.caption_next, again=lambda: not batch.finished)
        return {
            **Views(study, self._selection, self._own).panels(),
            "source": drawn("parts", "samples", samples=sample_thumbnails(), chosen=study.name, action="sample"),
            "dials": drawn("caption", "dials", settings=self.settings, methods=METHODS),
            "rivals": drawn(
                "caption", "rivals", settings=self.settings, methods=METHODS, own=self._own, key=hash(study)
            ),
            "batch": drawn("caption", "batch", batch=batch, shown=study.path),
        }

    def apply(self, settings: CaptionChoices) -> None:
        photo, old = sample_named(settings.sample), self.settings
        self.settings = self._study.settings = settings
        if settings.sample != old.sample:
            self._study_photo(photo)
        elif settings.model_copy(update={"compare": old.compare}) != old:
            if self._study.scene.is_segmented:  # before that, what is under way is needed whatever the settings
                self.work.cancel()
            if self._selection.kind not in ("point", "sentence"):
                self._selection = Selection()

    def on_sample(self, name: str) -> None:
        self.on_set({"sample": name})
        if self._study.path != (photo := sample_named(name)):
            self._study_photo(photo)

    def on_photos(self, uploads: list[Upload]) -> None:
        with self.visitor.shelf.replacing("caption photos") as folder:
            files = uploaded_files(self, uploads, folder)
            self._study_photo(readable(self, files)[0])
            self.side_work.cancel()
            self._batch = Batch(files, folder, self.settings) if len(files) > 1 else None

    def on_batch_photo(self, place: NonNegativeInt) -> None:
        if self._batch and place < len(self._batch.files):
            self._study_photo(self._batch.files[place])

    def on_select(self, choice: tuple[Literal["chosen", "region", "dropped"], NonNegativeInt]) -> None:
        self._selection = Selection(*choice)

    def on_word(self, word: NonNegativeInt) -> None:
        """Choosing it again goes back to the whole caption."""
        self._selection = self._selection._replace(word=None if word == self._selection.word else word)

    def on_point(self, point: tuple[_Share, _Share]) -> None:
        self._selection = Selection("point", point)

    def on_sentence(self, text: Annotated[str, Field(max_length=LONGEST_TEXT)]) -> None:
        self._selection = Selection("sentence", " ".join(text.split())) if text.strip() else Selection()

    def on_own(self, text: str) -> None:
        lines = [" ".join(line.split()) for line in text.splitlines() if line.strip()]
        if len(lines) > _MOST_OWN or any(len(line) > LONGEST_TEXT for line in lines):
            raise PolycaptionError(f"give at most {_MOST_OWN} captions, of at most {LONGEST_TEXT} characters each")
        self._own = lines

    def _finished(self) -> list[Caption]:
        result, captions = self._study.captions(self.settings.method)
        if not result.value:
            raise PolycaptionError("the captions are not there yet")
        return captions

    def on_download_json(self) -> None:
        line = caption_line(Path(self._study.path.name), captions=[c._as_json() for c in self._finished()])
        self.send(f"{Path(self._study.name).stem}.json", f"{line}\n".encode())

    def on_download_picture(self) -> None:
        study, captions, content = self._study, self._finished(), io.BytesIO()
        said = Views(study, self._selection, ()).selected[1].value
        heat = study.heat(said.text, self._selection.word).value if said else None
        poster(study.shown, captions, (said.text, heat[0]) if said and heat else None).save(content, "PNG")
        self.send(f"{Path(study.name).stem}-captions.png", content.getvalue())

    def on_download_batch(self) -> None:
        if self._batch:
            self.send("captions.jsonl", self._batch.lines().encode())

    def on_to_game(self) -> None:
        self.visitor.tab("game").receive(self._study.path)
        self.show_tab("game")
