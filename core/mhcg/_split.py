"""Section 5.1: sets of photos that share no category but the common one."""

import hashlib
import json
import string
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from polycaption.core._caption_files import read_captions
from polycaption.core._coco import Category, captions_json, read_labels
from polycaption.core._errors import PolycaptionError
from polycaption.core._files import checked, read_json, require_unused, staged

PAPER_A = frozenset({
    2, 3, 5, 7, 11, 15, 16, 18, 20, 21, 25, 28, 31, 33, 34, 37, 38, 40, 43, 46,
    47, 48, 49, 52, 53, 55, 58, 61, 63, 67, 70, 72, 74, 75, 78, 79, 84, 88, 89, 90,
})  # fmt: skip
"""The ids of the paper's COCO-a, less "person". The authors got them from all of COCO; a sample gives others."""


@dataclass
class _Side:
    categories: set[int]
    photos: int = 0


def balance(labels: dict[str, set[int]], categories: list[Category], count: int = 2) -> list[set[int]]:
    """The ids for each side. Each supercategory's go out largest first, to the side that has fewer of its
    categories and, between equals, to the one with fewer photos in all."""
    photos = Counter(category for present in labels.values() for category in present)
    families = defaultdict(list)
    for category in categories:
        families[category.supercategory].append(category.id)
    sides = [_Side(set()) for _ in range(count)]
    for family in families.values():
        for member in sorted(family, key=lambda id: -photos[id]):
            side = min(sides, key=lambda s: (len(s.categories.intersection(family)), s.photos))
            side.categories.add(member)
            side.photos += photos[member]
    return [side.categories for side in sides]


class _Sides(BaseModel):
    a: list[str]


def first_side(path: Path | None, categories: list[Category]) -> set[str]:
    """The names of side A's categories, from a split's categories.json or else by the paper."""
    if path is None:
        return {category.name for category in categories if category.id in PAPER_A}
    return set(checked(read_json(path), _Sides, path, "a split's categories.json").a)


def is_held_out(file: str, share: float) -> bool:
    """Decided by the name alone, so that every split of a dataset holds out the same photos."""
    return int(hashlib.sha256(file.encode()).hexdigest()[:8], 16) / 16**8 < share


def split_dataset(
    instances: Path, captions: Path, out: Path, *, paper_sets: bool, common: str, hold_out: float, count: int = 2
) -> dict[str, int]:
    """Write `count` sides from `a` on, `others`, `all` and `held-out` as COCO caption files. Returns their sizes."""
    require_unused(out)
    if not 0 <= hold_out < 1:
        raise PolycaptionError(f"the share to hold out must be at least 0 and below 1, not {hold_out}")
    if count != 2 and (paper_sets or not 2 < count <= len(string.ascii_lowercase)):
        raise PolycaptionError(f"a split has 2 to 26 sides, and the paper's has 2: not {count}")
    labels, categories = read_labels(instances)
    texts = read_captions(captions)
    if not texts.keys() & labels.keys():
        raise PolycaptionError(f"{captions}: none of its photos is in {instances}")
    shared = {category.id for category in categories if category.name == common}
    if common and not shared:
        raise PolycaptionError(f"{instances}: has no category named '{common}' to be the common one")
    own = [category for category in categories if category.id not in shared]
    ids = [set(PAPER_A), {c.id for c in own} - PAPER_A] if paper_sets else balance(labels, own, count)
    sides = {name: [c for c in own if c.id in side] for name, side in zip(string.ascii_lowercase, ids, strict=False)}
    allowed = {name: shared | {category.id for category in side} for name, side in sides.items()}

    parts: dict[str, dict[str, list[str]]] = {name: {} for name in (*sides, "others", "all", "held-out")}
    for file, its_captions in texts.items():
        present = labels.get(file)
        fits = [name for name in sides if present and present <= allowed[name]]
        for name in ["held-out"] if is_held_out(file, hold_out) else ["all", *(fits or ["others"])]:
            parts[name][file] = its_captions

    with staged(out) as folder:
        folder.mkdir()
        for name, part in parts.items():
            (folder / f"{name}.json").write_text(json.dumps(captions_json(part)))
        names = {name: [category.name for category in side] for name, side in sides.items()}
        (folder / "categories.json").write_text(json.dumps({"version": 1, "common": common, **names}, indent=1))
    return {name: len(part) for name, part in parts.items()}
