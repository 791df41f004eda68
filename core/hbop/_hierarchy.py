"""Section 3.2, the hierarchical composition module: masks become global, regional and fine regions."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from sklearn.cluster import KMeans
from torch.nn.functional import adaptive_avg_pool2d
from torchvision.ops import nms

from polycaption.core.hbop._masks import Masks

Level = Literal["whole", "global", "regional", "fine"]


class Grouping(NamedTuple):
    """The defaults are appendix C.1's k, K and NMS threshold."""

    top_k: int = 5
    clusters: int = 5
    overlap: float = 0.1
    levels: tuple[Level, ...] = ("global", "regional", "fine")


@dataclass(frozen=True, eq=False)
class Region:
    level: Level
    boxes: torch.Tensor
    """(count, 4) as shares of the photo. A regional region has one for each mask that its cluster kept."""
    mask: torch.Tensor | None = None

    @property
    def box(self) -> tuple[float, float, float, float]:
        x0, y0, x1, y1 = *self.boxes[:, :2].amin(0).tolist(), *self.boxes[:, 2:].amax(0).tolist()
        return x0, y0, x1, y1

    def grown(self, margin: float) -> "Region":
        """With `margin` times its width and height added on each side, as far as the photo reaches."""
        added = margin * (self.boxes[:, 2:] - self.boxes[:, :2])
        return Region(self.level, (self.boxes + torch.cat([-added, added], 1)).clamp(0, 1))

    def surroundings(self, margin: float, size: tuple[int, int]) -> "Region":
        """A square of a photo of that `size`, `margin` times its longer side wider all round, moved to fit."""
        (start, end), pixels = torch.tensor(self.box).view(2, 2), torch.tensor(size)
        extent = (((end - start) * pixels).max() * (1 + 2 * margin) / pixels).clamp(max=1)
        corner = ((start + end - extent) / 2).clamp(min=0).minimum(1 - extent)
        return Region(self.level, torch.cat([corner, corner + extent])[None])

    def within(self, outer: "Region") -> "Region":
        """In shares of a crop to `outer`."""
        start, end = torch.tensor(outer.box).view(2, 2)
        return Region(self.level, (self.boxes - start.repeat(2)) / (end - start).repeat(2))

    def patches(self, grid: int) -> torch.Tensor:
        """(grid * grid,) of bool: the patches that one of the boxes reaches into."""
        cells = torch.arange(grid)
        x0, y0, x1, y1 = (self.boxes * grid).T[:, :, None]
        across, down = (cells + 1 > x0) & (cells < x1), (cells + 1 > y0) & (cells < y1)
        return (down[:, :, None] & across[:, None, :]).any(0).flatten()

    def cover(self, grid: int) -> torch.Tensor:
        """(grid * grid,): the share of each patch that lies in `box`."""
        cells = torch.arange(grid)
        start, end = grid * torch.tensor(self.box).view(2, 2, 1)
        across, down = ((cells + 1).minimum(end) - cells.maximum(start)).clamp(min=0)
        return torch.outer(down, across).flatten()

    def mask_cover(self, grid: int) -> torch.Tensor:
        """(grid * grid,): the share of each patch that lies in the `mask`, or in `box` if there is none."""
        return self.cover(grid) if self.mask is None else adaptive_avg_pool2d(self.mask[None].float(), grid).flatten()

    def mask_patches(self, grid: int) -> torch.Tensor:
        """Like `patches`, but without what stands in front of a wall or on a floor. A thin mask has some too."""
        cover = self.mask_cover(grid)
        return cover >= cover.max() / 2


WHOLE = Region("whole", torch.tensor([[0.0, 0.0, 1.0, 1.0]]))


def build_hierarchy(masks: Masks, grouping: Grouping) -> list[Region]:
    """M_G, M_R and M_F in that order, each largest first."""
    if not len(masks.scores):
        return []
    areas, (top_k, clusters, overlap, levels) = masks.pixels.sum((1, 2)), grouping

    def survivors(indices: torch.Tensor) -> list[int]:
        return indices[nms(masks.boxes[indices], masks.scores[indices], overlap)].tolist()

    def regions(level: Level, groups: list[list[int]]) -> list[Region]:
        groups = sorted(groups, key=lambda group: -int(areas[group].sum()))
        return [Region(level, masks.boxes[group], masks.pixels[group].any(0)) for group in groups if level in levels]

    largest = survivors(areas.argsort(descending=True, stable=True)[:top_k])
    rest = [index for index in survivors(torch.arange(len(areas))) if index not in largest]
    # A fixed seed, so that the hierarchy belongs to the photo and not to a run.
    k_means = KMeans(min(clusters, len(masks.boxes.unique(dim=0))), n_init=5, random_state=0)
    labels = torch.from_numpy(k_means.fit_predict(masks.boxes.numpy()))
    return [
        *regions("global", [[index] for index in largest]),
        *regions("regional", [survivors((labels == label).nonzero()[:, 0]) for label in labels.unique()]),
        *regions("fine", [[index] for index in rest]),
    ]


def parents(regions: list[Region]) -> list[int | None]:
    """For each region, the place of the smallest region of a higher level that holds most of its mask."""
    masks = [region.mask for region in regions if region.mask is not None]

    def parent(child: int) -> int | None:
        higher = (place for place in range(child) if regions[place].level != regions[child].level)
        holders = (place for place in higher if (masks[place] & masks[child]).sum() > masks[child].sum() / 2)
        return min(holders, key=lambda place: (int(masks[place].sum()), -place), default=None)

    return list(map(parent, range(len(regions)))) if len(masks) == len(regions) else [None] * len(regions)
