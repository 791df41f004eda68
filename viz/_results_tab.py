"""The Results tab: the shipped agents before and after their game, and the experiments' reports."""

import io
import re
import threading
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

from markdown_it import MarkdownIt
from markupsafe import Markup
from PIL import Image

from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import read_json
from polycaption.core._progress import working
from polycaption.core._words import content_words
from polycaption.core.experiments._journal import VERSION
from polycaption.core.mhcg._game import DEFAULT_AGENTS
from polycaption.core.mhcg._store import load_agent
from polycaption.viz._choosing_photos import readable, sample_named, sample_thumbnails, uploaded_files
from polycaption.viz._html import data_uri, drawn, photo_name, photo_uri
from polycaption.viz._reports import REPORTS
from polycaption.viz._tab import Settings, Tab
from polycaption.viz._uploads import Upload
from polycaption.viz._visitors import Visitor

_OURS = Path(str(files("polycaption.checkpoints"))) / "results"
_TOPLINE = "coco-all"
# The names in a user's results are text: they cannot be HTML, links or pictures from elsewhere.
_MARKDOWN = MarkdownIt("zero").enable(["heading", "table", "backticks"])
_drawing = threading.Lock()  # matplotlib's text layout is not safe in threads


class ResultsChoices(Settings):
    example: str = "motorcycle"
    report: str = "categories"


class ResultsTab(Tab[ResultsChoices]):
    def __init__(self, visitor: Visitor) -> None:
        super().__init__(visitor, ResultsChoices())
        self._reports = {path.parent.name: path for path in sorted(_OURS.glob("*/results.json"))}
        self._reports |= {
            f"yours: {folder.resolve().name}": folder / "results.json" for folder in visitor.offer.results
        }
        self._show(sample_named(self.settings.example))

    def _show(self, photo: Path) -> None:
        self._photo, self._picture = photo, photo_uri(photo, 480)

    def panels(self) -> dict[str, str]:
        photo, path = self._photo, self._reports[self.settings.report]
        report = self.work.want(self.memo, path, lambda: _report(path, path.stat().st_mtime_ns))
        said = {
            name: self.work.want(self.memo, (name, photo), lambda name=name: _said(name, photo))  # type: ignore[misc]
            for name in (*DEFAULT_AGENTS, *(f"{name}-fused" for name in DEFAULT_AGENTS), _TOPLINE)
        }
        return {
            "source": drawn("parts", "samples", samples=sample_thumbnails(), chosen=photo_name(photo), action="sample"),
            "fusion": drawn(
                "results",
                "fusion",
                picture=self._picture,
                name=photo_name(photo),
                said=said,
                pair=DEFAULT_AGENTS,
                topline=_TOPLINE,
            ),
            "reports": drawn("results", "reports", names=self._reports, chosen=self.settings.report),
            "report": drawn("results", "report", report=report),
        }

    def apply(self, settings: ResultsChoices) -> None:
        if settings.report not in self._reports:
            raise PolycaptionError(f"unknown report '{settings.report}': choose from {', '.join(self._reports)}")
        if settings.example != self.settings.example:
            self._show(sample_named(settings.example))
        self.settings = settings

    def on_sample(self, name: str) -> None:
        self.on_set({"example": name})
        self._show(sample_named(name))

    def on_photos(self, uploads: list[Upload]) -> None:
        with self.visitor.shelf.replacing("results photo") as folder:
            self._show(readable(self, uploaded_files(self, uploads, folder))[0])

    def on_results(self, uploads: list[Upload]) -> None:
        with self.visitor.shelf.replacing("results") as folder:
            found = self.visitor.shelf.take(uploads, folder)
            path = next((file for file in found if file.name == "results.json"), found[0])
            _report(path, path.stat().st_mtime_ns)
            self._reports["uploaded"] = path
        self.on_set({"report": "uploaded"})


def _said(name: str, photo: Path) -> tuple[str, set[str]]:
    """An agent's best caption, and the words that it has only from its game."""
    with working(f"Asking {name}"):
        agent = load_agent(name)
        (caption,) = agent.best_captions([photo])
    return caption, content_words(caption) - content_words(
        " ".join(agent.own_captions)
    ) if agent.memory.heard else set()


@lru_cache(maxsize=8)
def _report(path: Path, changed: int) -> list[Markup | tuple[str, str]]:
    """Pieces of HTML, and the figure in its place among them, with its description."""
    results, content = read_json(path), io.BytesIO()
    try:
        if results["version"] > VERSION:
            raise PolycaptionError(f"{path}: has format version {results['version']}; upgrade Polycaption to open it")
        report = REPORTS[results.get("experiment", "hbop")]
        before, _, rest = report.tables(results).partition("\n![")
        with _drawing:
            report.figure(results).savefig(content, format="png", dpi=110)
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, StopIteration) as error:
        raise PolycaptionError(f"{path}: not the results.json of an experiment ({cause(error)})") from error
    figure = data_uri(Image.open(content), 2000, "png"), rest.partition("]")[0]
    return [_html(before), figure, _html(rest.partition("\n")[2])]


def _html(markdown: str) -> Markup:
    """A cell's interval goes under its value, so that all of a table's columns fit a laptop's screen."""
    return Markup(re.sub(r"(\([-\d.]+, [-\d.]+\))</td>", r"<small>\1</small></td>", _MARKDOWN.render(markdown)))
