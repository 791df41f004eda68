"""The panels of the Caption tab, for one selection."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from polycaption.core.hbop._hierarchy import WHOLE, Region
from polycaption.core.hbop._scene import Caption
from polycaption.viz._html import drawn
from polycaption.viz._work import Wanted
from polycaption.viz.caption._study import Study

OWN = "yours"


class Selection(NamedTuple):
    kind: Literal["chosen", "region", "dropped", "point", "sentence"] = "chosen"
    which: Any = 0
    """A place in its list, a point, or the text."""
    word: int | None = None


@dataclass
class Views:
    """Panels are drawn, and so ask for their results, in the order in which a visitor misses them."""

    study: Study
    selection: Selection
    own: Sequence[str]

    def panels(self) -> dict[str, str]:
        return {
            name: getattr(self, f"_{name}")() for name in ("viewer", "detail", "chosen", "compare", "tree", "dropped")
        }

    @cached_property
    def _captions(self) -> tuple[Wanted[Any], list[Caption]]:
        return self.study.captions(self.study.settings.method)

    @cached_property
    def _regions(self) -> Wanted[Any]:
        return Wanted([]) if self.study.featureless else self.study.regions()

    @cached_property
    def _described(self) -> Wanted[Any]:
        return self.study.region_captions() if self._regions.value else Wanted()

    @cached_property
    def _unsupported(self) -> list[Caption]:
        return [c for result in (self._captions[0], self._described) if result.value for c in result.value.dropped]

    def _said_of(self, region: Region) -> Wanted[Caption]:
        if not (described := self._described.value):
            return Wanted(problem=self._described.problem)
        caption = next((caption for caption in described.kept if caption._region is region), None)
        return Wanted(caption or self.study.scene.undescribed(region))

    @cached_property
    def selected(self) -> tuple[Region, Wanted[Caption]]:
        kind, which, _ = self.selection
        if kind == "sentence":
            return WHOLE, Wanted(self.study.scene.caption(which))
        if kind == "point":
            found = self.study.region_at(which)
            return (
                (found.value, self.study.caption_of(found.value))
                if found.value
                else (WHOLE, Wanted(None, found.problem))
            )
        if kind == "region" and which < len(self._regions.value or ()):
            region, _ = self._regions.value[which]  # type: ignore[index]
            said = self._said_of(region)
            return region, self.study.caption_of(region) if said.value and said.value.flag else said
        captions = self._unsupported if kind == "dropped" else self._captions[1]
        if captions:
            caption = captions[min(which, len(captions) - 1)]
            return caption._region, Wanted(caption)
        return WHOLE, Wanted(problem=self._captions[0].problem)

    def _viewer(self) -> str:
        study, (kind, which, _) = self.study, self.selection
        picture, point = study.masked(self.selected[0]), which if kind == "point" else None
        return drawn("caption", "viewer", picture=picture, name=study.name, size=study.shown.size, point=point)

    def _detail(self) -> str:
        study, (region, said) = self.study, self.selected
        caption, heat, patches = said.value, Wanted[Any](problem=said.problem), Wanted[str](problem=said.problem)
        if caption and caption.flag == "featureless":
            heat = patches = Wanted(problem="Nothing to point at.")
        elif caption:
            heat, grid = study.heat(caption.text, self.selection.word), study.grid()
            patches = Wanted((grid.value and study.patched(region, grid.value, caption._of_mask)) or None, grid.problem)
        return drawn(
            "caption",
            "detail",
            said=said,
            pieces=re.split(r"(\w+)", caption.text) if caption else [],
            selection=self.selection,
            heat=heat,
            patches=patches,
            method=study.settings.method,
        )

    def _chosen(self) -> str:
        result, so_far = self._captions
        return drawn("caption", "chosen", result=result, captions=so_far, selection=self.selection, study=self.study)

    def _tree(self) -> str:
        nodes = [
            {"region": region, "parent": parent, "said": self._said_of(region), "place": place}
            for place, (region, parent) in enumerate(self._regions.value or ())
        ]
        return drawn("caption", "tree", regions=self._regions, nodes=nodes, selection=self.selection, study=self.study)

    def _dropped(self) -> str:
        done = bool(self._captions[0].value)
        return drawn("caption", "dropped", captions=self._unsupported, done=done, selection=self.selection)

    def _compare(self) -> str:
        study, settings, columns = self.study, self.study.settings, {}
        for method in dict.fromkeys([settings.method, *settings.compare]) if settings.compare or self.own else ():
            result, _ = study.captions(method)
            columns[method] = Wanted(result.value and [c.text for c in result.value.kept], result.problem)
        if self.own:
            columns[OWN] = Wanted(list(self.own))
        scores = {name: study.diversity(c.value) for name, c in columns.items() if c.value and len(c.value) > 1}
        heats = {text: study.heat(text) for column in columns.values() for text in column.value or ()}
        return drawn("caption", "compare", columns=columns, scores=scores, heats=heats)
