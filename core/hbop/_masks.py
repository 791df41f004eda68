"""Section 3.1, the image segmentation module: SAM's masks of a photo, with no prompt but a grid of points."""

from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from segment_anything.modeling import Sam
from segment_anything.utils.amg import batched_mask_to_box, calculate_stability_score
from torch.nn.functional import interpolate, pad
from torchvision.ops import nms

from polycaption.core._hub import SAM, shared
from polycaption.core.hbop import _sam

_SIDE = 512  # half of SAM's own; BLIP sees 24 x 24 patches, so finer masks would add nothing to a caption
_PATCH = 16
_GRID, _BATCH = 16, 8
_LEAST_IOU = _LEAST_STABILITY = 0.8  # at this size the stock 0.88 and 0.95 drop main objects
_DUPLICATE = 0.7
_LEAST_AREA = 0.002  # about one of BLIP's patches


@dataclass(frozen=True)
class Masks:
    """M_X."""

    pixels: torch.Tensor
    """(count, height, width) of bool, spanning the photo at a low resolution."""
    boxes: torch.Tensor
    """(count, 4): x0, y0, x1, y1 as shares of the photo's width and height."""
    scores: torch.Tensor
    """(count,): SAM's predicted IoU."""


def sam() -> Sam:
    return shared(_sam.load_sam, SAM)


@dataclass(frozen=True)
class Features:
    """What SAM's image encoder makes of a photo, reduced to `width` and `height`."""

    values: torch.Tensor
    width: int
    height: int

    @torch.no_grad()
    def prompted(self, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Logits (count, 3, rows, columns) and predicted IoUs (count, 3) at `points`, in shares of the photo."""
        logits, predicted = _sam.decode(sam(), self.values, points * torch.tensor([self.width, self.height]) / _SIDE)
        return logits[:, :, : self.height // 4, : self.width // 4].cpu(), predicted.cpu()


@torch.no_grad()
def features_of(photo: Image.Image) -> Features:
    model = sam()
    width, height = (max(16, 4 * round(length / max(photo.size) * _SIDE / 4)) for length in photo.size)
    pixels = torch.from_numpy(np.array(photo.resize((width, height), Image.Resampling.BILINEAR))).permute(2, 0, 1)
    pixels = (pixels.to(model.device) - model.pixel_mean) / model.pixel_std
    return Features(_sam.encode(model, pad(pixels, (0, -width % _PATCH, 0, -height % _PATCH))[None]), width, height)


def mask_at(features: Features, x: float, y: float) -> Masks:
    """The one mask that SAM is surest of for a point, or none."""
    logits, predicted = (part[0] for part in features.prompted(torch.tensor([[x, y]])))
    shows = (logits > 0).float().mean((1, 2)) > _LEAST_AREA
    best = predicted[shows].argsort(descending=True)[:1]
    return _distinct(logits[shows][best], predicted[shows][best])


def segment(features: Features) -> Masks:
    extent = torch.tensor([features.width, features.height])
    points, found, scores = _coarse_to_fine(), [], []
    while len(points):
        batch, points = points[:_BATCH], points[_BATCH:]
        logits, predicted = features.prompted(batch)
        areas = (logits > 0).float().mean((2, 3))
        good = (predicted > _LEAST_IOU) & (calculate_stability_score(logits, 0.0, 1.0) > _LEAST_STABILITY)
        found.append(logits[good & (areas > _LEAST_AREA)])
        scores.append(predicted[good & (areas > _LEAST_AREA)])
        # A point inside another point's smallest mask would only find the same three masks again.
        smallest = logits[torch.arange(len(batch)), areas.masked_fill(~good, 2).argmin(1)]
        covered = (smallest[good.any(1)] > 0).any(0)
        x, y = (points * (extent // 4)).long().T
        points = points[~covered[y, x]]
    return _distinct(torch.cat(found), torch.cat(scores))


def _coarse_to_fine() -> torch.Tensor:
    """The grid's points (count, 2), in an order whose every beginning is spread over the photo (a Bayer matrix)."""
    order = torch.zeros(1, 1)
    while len(order) < _GRID:
        order = torch.cat([torch.cat([4 * order, 4 * order + 2], 1), torch.cat([4 * order + 3, 4 * order + 1], 1)])
    centres = (torch.arange(_GRID) + 0.5) / _GRID
    return torch.cartesian_prod(centres, centres)[order.flatten().argsort()]


def _distinct(logits: torch.Tensor, scores: torch.Tensor) -> Masks:
    if not len(logits):
        return Masks(logits > 0, torch.zeros(0, 4), scores)
    smooth = interpolate(logits[:, None], scale_factor=2, mode="bilinear")[:, 0] > 0
    pixels = torch.from_numpy(np.stack([without_specks(mask) for mask in smooth.numpy()]))
    height, width = pixels.shape[1:]
    boxes = (batched_mask_to_box(pixels) + torch.tensor([0, 0, 1, 1])) / torch.tensor([width, height, width, height])
    kept = nms(boxes, scores, _DUPLICATE)
    return Masks(pixels[kept], boxes[kept], scores[kept])


def without_specks(mask: np.ndarray) -> np.ndarray:
    """The mask's larger pieces. One stray pixel would stretch its box across the photo."""
    pieces, _ = ndimage.label(mask)
    sizes = np.bincount(pieces.ravel(), weights=mask.ravel())
    return mask & (sizes >= 0.1 * sizes.max())[pieces]
