import math

import pytest
import scipy.stats
import torch
from hypothesis import given
from hypothesis import strategies as st

from polycaption.core._device import seeded
from polycaption.core._sampling import draw
from polycaption.core.mhcg._acceptance import judge
from polycaption.core.mhcg._probvlm import GeneralisedGaussian

log_p = st.floats(-5000, 5000)
uniform = st.floats(0, 1, exclude_max=True)


def test_the_draw_decides_against_the_ratio():
    half = math.log(0.5)
    assert judge(half, 0, u=0.49) == (pytest.approx(0.5), True)
    assert judge(half, 0, u=0.51) == (pytest.approx(0.5), False)
    assert judge(2 * half, 0, u=0.49, temperature=2) == (pytest.approx(0.5), True)


@given(log_p, log_p, uniform)
def test_a_caption_at_least_as_likely_is_accepted(a, b, u):
    assert judge(max(a, b), min(a, b), u) == (1, True)


@given(log_p, log_p, uniform)
def test_the_other_rules_ignore_the_likelihoods(a, b, u):
    assert judge(a, b, u, rule="always") == (1, True)
    assert judge(a, b, u, rule="never") == (0, False)


@pytest.mark.parametrize("pair", [(math.nan, 0), (0, math.nan), (-math.inf, -math.inf), (-math.inf, 0)])
def test_nan_and_impossible_proposals_are_rejected(pair):
    assert judge(*pair, u=0.0) == (0, False)


def test_the_density_is_scipys():
    mean, z, scale, shape = torch.rand(4, 5, 7, generator=seeded(0), dtype=torch.float64) * 2 + 0.3
    expected = scipy.stats.gennorm.logpdf(z, shape, mean, scale).sum(-1)
    assert GeneralisedGaussian(mean, scale, shape).log_density(z).numpy() == pytest.approx(expected)


def test_the_density_has_a_gradient_at_its_mean():
    shape = torch.full((3,), 0.9, requires_grad=True)
    GeneralisedGaussian(torch.zeros(3), torch.ones(3), shape).log_density(torch.zeros(3)).backward()
    assert shape.grad.isfinite().all()


@pytest.mark.parametrize(
    ("temperature", "options", "expected"),
    [
        (1.0, {}, [0.1, 0.6, 0.3]),
        (0.5, {}, [1 / 46, 36 / 46, 9 / 46]),
        (0.0, {}, [0, 1, 0]),
        (1.0, {"top_k": 2}, [0, 2 / 3, 1 / 3]),
        (1.0, {"top_p": 0.8}, [0, 2 / 3, 1 / 3]),
    ],
)
def test_tokens_are_drawn_in_proportion(temperature, options, expected):
    logits = torch.tensor([0.1, 0.6, 0.3]).log().expand(20000, 3)
    drawn = draw(logits, torch.full((20000,), temperature), torch.rand(20000, generator=seeded(0)), **options)
    assert (drawn.bincount(minlength=3) / 20000).tolist() == pytest.approx(expected, abs=0.015)
