import numpy as np
import pytest
import torch
import transformers
from drawings import drawing

from polycaption.core._device import seeded
from polycaption.core._hub import SAM, model_folder, shared
from polycaption.core.hbop import _sam
from polycaption.core.hbop._hierarchy import Grouping, Region, build_hierarchy
from polycaption.core.hbop._masks import Masks, features_of, segment, without_specks


def masks_of(*boxes_and_scores):
    pixels = torch.zeros(len(boxes_and_scores), 100, 100, dtype=torch.bool)
    for mask, (x0, y0, x1, y1, _) in zip(pixels, boxes_and_scores, strict=True):
        mask[y0:y1, x0:x1] = True
    values = torch.tensor(boxes_and_scores).reshape(-1, 5)
    return Masks(pixels, values[:, :4] / 100, values[:, 4])


def boxes(regions, level):
    return [tuple(round(100 * value) for value in region.box) for region in regions if region.level == level]


@torch.no_grad()
def test_our_sam_agrees_with_transformers():
    pixels, point = torch.randn(1, 3, 128, 128, generator=seeded(0)), torch.tensor([[0.25, 0.6]])
    theirs = transformers.SamModel.from_pretrained(model_folder(SAM))
    expected = theirs(pixel_values=pixels, input_points=128 * point[None, None])
    sam = shared(_sam.load_sam, SAM)
    features = _sam.encode(sam, pixels)
    logits, scores = _sam.decode(sam, features, point)
    torch.testing.assert_close(features, sam.image_encoder(pixels), atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(logits, expected.pred_masks[0], atol=0.05, rtol=1e-2)
    torch.testing.assert_close(scores, expected.iou_scores[0], atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("size", "shape"), [((96, 64), (170, 256)), ((3000, 20), (8, 256))])
def test_masks_span_the_photo(size, shape):
    masks = segment(features_of(drawing("red", size=size)))
    assert len(masks.pixels)
    assert masks.pixels.shape[1:] == shape
    assert masks.boxes.min() >= 0
    assert masks.boxes.max() <= 1


def test_a_stray_pixel_is_dropped():
    mask = np.zeros((20, 20), bool)
    mask[2:8, 2:8] = mask[12:16, 2:6] = True
    speckled = mask.copy()
    speckled[19, 19] = True
    assert (without_specks(speckled) == mask).all()


def test_the_three_levels():
    masks = masks_of(
        (0, 0, 50, 50, 0.85),  # the largest, but the next overlaps it and SAM is surer of that
        (0, 0, 45, 45, 0.95),
        (60, 60, 100, 100, 0.9),
        (5, 5, 10, 10, 0.9),
        (70, 55, 76, 59, 0.9),
    )
    regions = build_hierarchy(masks, Grouping(top_k=3, clusters=2))
    assert boxes(regions, "global") == [(0, 0, 45, 45), (60, 60, 100, 100)]
    assert boxes(regions, "regional") == [(0, 0, 45, 45), (60, 55, 100, 100)]
    assert boxes(regions, "fine") == [(5, 5, 10, 10), (70, 55, 76, 59)]
    assert len(boxes(build_hierarchy(masks, Grouping(top_k=3, overlap=0.9)), "global")) == 3


def test_fewer_masks_than_clusters():
    assert build_hierarchy(masks_of(), Grouping()) == []
    assert [region.level for region in build_hierarchy(masks_of((0, 0, 9, 9, 0.9)), Grouping())] == [
        "global",
        "regional",
    ]


def test_patches_are_chosen_by_box_row_by_row():
    region = Region("regional", torch.tensor([[0.3, 0.0, 0.75, 0.25], [0.0, 0.99, 0.01, 1.0]]))
    assert region.patches(4).nonzero()[:, 0].tolist() == [1, 2, 12]


def test_a_box_covers_its_share_of_each_patch():
    region = Region("regional", torch.tensor([[0.25, 0.0, 1.0, 0.125]]))
    assert region.cover(2).tolist() == [0.125, 0.25, 0, 0]


@pytest.mark.parametrize(
    ("box", "around", "inner"),
    [
        ((0.4, 0.4, 0.5, 0.5), (0.35, 0.25, 0.55, 0.65), (0.25, 0.375, 0.75, 0.625)),
        ((0.9, 0.0, 1.0, 0.1), (0.8, 0.0, 1.0, 0.4), (0.5, 0.0, 1.0, 0.25)),
        ((0.1, 0.1, 0.9, 0.9), (0.0, 0.0, 1.0, 1.0), (0.1, 0.1, 0.9, 0.9)),
    ],
)
def test_surroundings_are_square_as_far_as_the_photo_allows(box, around, inner):
    region = Region("regional", torch.tensor([box]))
    outer = region.surroundings(0.5, (200, 100))
    assert outer.box == pytest.approx(around, abs=1e-6)
    assert region.within(outer).box == pytest.approx(inner, abs=1e-6)
