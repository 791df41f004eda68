import os
import subprocess
import sys

import pytest
import torch
from torch import nn

from polycaption.core import _linear
from polycaption.core._device import seeded
from polycaption.core._hub import frozen
from polycaption.core.mhcg import _precision


@pytest.fixture
def amd(monkeypatch):
    monkeypatch.setattr(_linear, "_SLOW_BLAS", True)
    monkeypatch.setattr(_linear, "_HAS_AVX512", True)


def pair(kind, bias=True):
    usual, ours = nn.Linear(256, 192, bias).requires_grad_(False), kind(256, 192, bias).requires_grad_(False)
    ours.load_state_dict(usual.state_dict())
    return usual, ours


@pytest.mark.parametrize(("kind", "bias"), [(_linear.OneDnn, True), (_linear.OneDnn, False), (_linear.FewRows, True)])
@pytest.mark.parametrize("shape", [(), (1,), (3,), (40,), (2, 7), (2, 3, 5), (1, 577), (3, 101), (264,)])
def test_products_are_torchs(amd, kind, bias, shape):
    usual, ours = pair(kind, bias)
    x = torch.randn(*shape, 512, generator=seeded(0))[..., ::2]
    torch.testing.assert_close(ours(x), usual(x))


@pytest.mark.parametrize("kind", [_linear.OneDnn, _linear.FewRows])
@pytest.mark.parametrize("rows", [2, 40])
def test_gradients_pass_through(amd, kind, rows):
    x = torch.randn(rows, 256, generator=seeded(0)).requires_grad_()
    theirs, ours = (torch.autograd.grad(layer(x).square().sum(), x)[0] for layer in pair(kind))
    torch.testing.assert_close(ours, theirs)


def test_no_rows_give_no_rows():
    assert pair(_linear.OneDnn)[1](torch.zeros(0, 256)).shape == (0, 192)


@pytest.mark.parametrize(
    ("slow", "avx512", "expected"), [(True, True, _linear.OneDnn), (True, False, nn.Linear), (False, True, nn.Linear)]
)
def test_only_large_layers_change_and_only_where_onednn_is_quicker(monkeypatch, slow, avx512, expected):
    monkeypatch.setattr(_linear, "_SLOW_BLAS", slow)
    monkeypatch.setattr(_linear, "_HAS_AVX512", avx512)
    model = frozen(nn.Sequential(nn.Linear(256, 256), nn.Linear(256, 8)))
    assert [type(layer) for layer in model] == [expected, nn.Linear]


def test_such_a_layer_still_gets_bfloat16(amd, monkeypatch):
    monkeypatch.setattr(_precision, "has_bfloat16", lambda device: True)
    layer = frozen(nn.Linear(512, 512))
    _precision.quicken(layer)
    assert layer.weight.dtype == torch.bfloat16


MANY_SHAPES = """
import psutil, torch
from polycaption.core._linear import OneDnn
layers, x = [OneDnn(256, width).requires_grad_(False) for width in (64, 128, 192, 256)], torch.ones(256, 256)
layers[0](x)
before = psutil.Process().memory_info().rss
for rows in range(1, 256):
    for layer in layers:
        layer(x[:rows])
print(psutil.Process().memory_info().rss - before)
"""


@pytest.mark.skipif(not _linear._HAS_ONEDNN, reason="needs oneDNN")
def test_products_of_a_thousand_shapes_leave_little_memory_taken(tmp_path):
    env = {name: value for name, value in os.environ.items() if not name.endswith("_CACHE_CAPACITY")}
    grown = subprocess.check_output([sys.executable, "-c", MANY_SHAPES], env=env, cwd=tmp_path)
    assert int(grown) < 250e6  # 580 MB if every shape's kernel is kept
