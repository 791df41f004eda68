"""The candidates that `grounded` chooses from."""

import math
from collections.abc import Sequence

import torch

from polycaption.core._progress import working
from polycaption.core.hbop._blip import Encoded, blip
from polycaption.core.hbop._choosing import Candidate
from polycaption.core.hbop._hierarchy import WHOLE, Region
from polycaption.core.hbop._phrasing import Phrasing, finished_text
from polycaption.core.hbop._scene import Scene
from polycaption.core.hbop._shortening import LEAST_WORDS, shortened
from polycaption.core.hbop._views import dimmed, everything
from polycaption.core.hbop._writing import Chooser, Request, write_rows

PICTURE, CLOSE_UP = "a picture of", "a close up of"
# How many rows, their prompt, temperature and least tokens. A longer caption has to name more than the main subject.
_WHOLE_ROWS = (
    (6, PICTURE, 0.0, 7),
    (4, PICTURE, 0.0, 11),
    (3, "there is", 0.0, 8),
    (2, "there are", 0.0, 8),
    (3, "a photo of", 0.8, 7),
)
_GLOBAL_REGIONS = 2


def of_whole(encoded: Encoded, n: int, phrasing: Phrasing, generator: torch.Generator) -> list[Candidate]:
    """Enough to choose `n` from. Beyond the first five's, all are samples, since the penalty has reached its limit."""
    view = everything(encoded.grid)
    requests = [
        (WHOLE, Request(view, prompt, 0.9 if batch else temperature, least=least))
        for batch in range(math.ceil(n / 5))
        for rows, prompt, temperature, least in _WHOLE_ROWS
        for _ in range(rows)
    ]
    with working("Writing captions"):
        return _sentences(written(encoded, requests, phrasing, generator))


def of_regions(scene: Scene, phrasing: Phrasing, generator: torch.Generator) -> list[Candidate]:
    """Each region is shown with the rest of the photo dimmed, which invents less than hiding the rest.

    The region gives a caption its subject, and after a few tokens the whole photo gives the setting. The second row of
    each is also steered away from the photo's main subject.
    """
    regions = [region for region in scene.regions if not scene.is_featureless(region)]
    regional, largest = ([region for region in regions if region.level == level] for level in ("regional", "global"))
    whole, requests = everything(scene.encoded.grid), []
    for region in regional + largest[:_GLOBAL_REGIONS]:
        patches = region.patches(scene.encoded.grid)
        requests += [
            (region, Request(dimmed(patches, 4), CLOSE_UP, 0.0, then=(3, whole), least=9)),
            (region, Request(dimmed(patches, 3), PICTURE, 0.0, ((whole, -1.0),), then=(4, whole), least=9)),
        ]
    with working("Writing captions"):
        return _sentences(written(scene.encoded, requests, phrasing, generator))


def shorter_forms(candidates: Sequence[Candidate]) -> list[Candidate]:
    """More to choose from, at no cost in writing: each of the `candidates` without its last phrase."""
    return [Candidate(text, c.region, is_drawn=False) for c in candidates if (text := shortened(c.text))]


def _sentences(candidates: list[Candidate]) -> list[Candidate]:
    """Without those of which a loop left only a word or two, unless there are no others."""
    return [candidate for candidate in candidates if len(candidate.text.split()) >= LEAST_WORDS] or candidates


def written(
    encoded: Encoded, requests: Sequence[tuple[Region, Request]], chooser: Chooser, generator: torch.Generator
) -> list[Candidate]:
    """A candidate for each request that came out well formed."""
    rows = write_rows(blip(), encoded, [request for _, request in requests], chooser, generator)
    texts = [finished_text(blip(), row) for row in rows]
    return [Candidate(text, region) for text, (region, _) in zip(texts, requests, strict=True) if text]
