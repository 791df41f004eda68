"""What a visitor can set in the Caption tab."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from polycaption.core._methods import DEFAULT_METHOD, METHODS
from polycaption.core.hbop._hierarchy import Grouping
from polycaption.viz._tab import Listed, Settings

_PAPER = Grouping()


def _known(method: str) -> str:
    if method not in METHODS:
        raise ValueError(f"choose from {', '.join(METHODS)}")
    return method


_Method = Annotated[str, AfterValidator(_known)]


class CaptionChoices(Settings):
    sample: str = "coffee"
    method: _Method = DEFAULT_METHOD
    n: int = Field(default=5, ge=1, le=10)
    levels: Listed[Literal["global", "regional", "fine"]] = ("global", "regional", "fine")
    clusters: int = Field(default=_PAPER.clusters, ge=1, le=12)
    top_k: int = Field(default=_PAPER.top_k, ge=1, le=12)
    nms: float = Field(default=_PAPER.overlap, ge=0, le=1)
    caption_seed: int = Field(default=0, ge=0, lt=2**31)
    compare: Listed[_Method] = ()

    @property
    def grouping(self) -> Grouping:
        return Grouping(self.top_k, self.clusters, self.nms, self.levels)
