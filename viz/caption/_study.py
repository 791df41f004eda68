"""One photo in the Caption tab, and each stage of its results, asked for when a panel needs it."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np

from polycaption.core._captioning import region_captions, scene_captions
from polycaption.core._device import seeded
from polycaption.core._progress import working
from polycaption.core.hbop._heat import heat_map, span_of
from polycaption.core.hbop._hierarchy import Region, parents
from polycaption.core.hbop._pointed_at import caption_of
from polycaption.core.hbop._scene import Caption, Scene, scene_of
from polycaption.core.metrics._diversity import diversity
from polycaption.viz._html import data_uri, photo_name
from polycaption.viz._overlays import fitted, heat_overlay, mask_overlay, patches_overlay
from polycaption.viz._work import Memo, Wanted, Work
from polycaption.viz.caption._settings import CaptionChoices

T = TypeVar("T")


@dataclass
class Captions:
    kept: list[Caption] = field(default_factory=list)
    dropped: list[Caption] = field(default_factory=list)


class Study:
    def __init__(self, path: Path, settings: CaptionChoices, work: Work) -> None:
        self.path, self.name, self.settings = path, photo_name(path), settings
        self.memo, self._work, self._scene = Memo(), work, scene_of(path)
        self.shown = shown = fitted(self._scene.photo)
        self.featureless = self._scene.is_featureless()
        self._coming: tuple[Hashable, Captions] = (None, Captions())
        self.masked = lru_cache(maxsize=16)(lambda region: data_uri(mask_overlay(shown, region)))
        self.patched = lru_cache(maxsize=16)(lambda *which: data_uri(patches_overlay(shown, *which), 360))
        small = fitted(shown, 120)
        self.thumbnail = lru_cache(maxsize=256)(lambda region: data_uri(mask_overlay(small, region, box=False)))

    @property
    def scene(self) -> Scene:
        return self._scene.regrouped(self.settings.grouping)

    def _want(self, key: Hashable, make: Callable[[], T]) -> Wanted[T]:
        return self._work.want(self.memo, key, make)

    def grid(self) -> Wanted[int]:
        return self._want("grid", lambda: self._scene.encoded.grid)

    def captions(self, method: str) -> tuple[Wanted[Captions], list[Caption]]:
        """And those that are there so far."""
        scene, n, seed = self.scene, self.settings.n, self.settings.caption_seed
        key = "captions", method, n, seed, scene.grouping

        def make() -> Captions:
            self._coming = key, (result := Captions())
            for caption in scene_captions(scene, method, n, seed, result.dropped):
                result.kept.append(caption)
            return result

        wanted, (making, coming) = self._want(key, make), self._coming
        return wanted, (wanted.value or (coming if making == key else Captions())).kept.copy()

    def regions(self) -> Wanted[list[tuple[Region, int | None]]]:
        """Each with its parent's place. Once there are masks, another grouping of them needs no job."""
        scene = self.scene

        def make() -> list[tuple[Region, int | None]]:
            return list(zip(scene.regions, parents(scene.regions), strict=True))

        if scene.is_segmented and ("regions", scene.grouping) not in self.memo:
            self.memo["regions", scene.grouping] = Wanted(make())
        return self._want(("regions", scene.grouping), make)

    def region_captions(self) -> Wanted[Captions]:
        scene, seed = self.scene, self.settings.caption_seed
        method = "paper" if self.settings.method == "paper" else "grounded"

        def make() -> Captions:
            dropped: list[Caption] = []
            return Captions(region_captions(scene, method, seed, dropped), dropped)

        return self._want(("every region", method, seed, scene.grouping), make)

    def region_at(self, point: tuple[float, float]) -> Wanted[Region]:
        return self._want(("region at", point), lambda: self._scene.region_at(*point))

    def caption_of(self, region: Region) -> Wanted[Caption]:
        seed = self.settings.caption_seed
        return self._want((region, seed), lambda: caption_of(self._scene, region, seeded(seed)))

    def heat(self, text: str, word: int | None = None) -> Wanted[tuple[np.ndarray, str]]:
        """The map, and its overlay."""

        def make() -> tuple[np.ndarray, str]:
            spans = span_of(text, None)
            with working("Finding where it points"):
                heat = heat_map(self._scene.encoded, text, spans if word is None else spans[word : word + 1])
            return heat, data_uri(heat_overlay(fitted(self.shown, 360), heat))

        return self._want(("heat", text, word), make)

    def diversity(self, texts: Sequence[str]) -> Wanted[dict[str, float]]:
        return self._want(("diversity", *texts), lambda: diversity(texts))
