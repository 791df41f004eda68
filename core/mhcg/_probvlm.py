"""ProbVLM: an adapter that turns a frozen backbone's embedding into a distribution over the latent space."""

import math
from typing import NamedTuple

import scipy.stats
import torch
from torch import nn

from polycaption.core.mhcg._training import initialise

_SHAPES = (0.8, 3.2)  # smoothly bounded, since a shape that reaches zero has no density and no gradient
_LEAST_SCALE = 0.05


class GeneralisedGaussian(NamedTuple):
    """Independent in each dimension. Every field is (..., dim); a shape of 2 is a Gaussian, 1 a Laplace."""

    mean: torch.Tensor
    scale: torch.Tensor
    shape: torch.Tensor

    def log_density(self, z: torch.Tensor) -> torch.Tensor:
        """The exact log-density of `z`, summed over the dimensions."""
        distance = ((z - self.mean).abs() / self.scale).clamp(min=1e-12)  # a power of zero has no gradient
        normaliser = self.shape.log() - math.log(2) - self.scale.log() - torch.lgamma(1 / self.shape)
        return (normaliser - distance**self.shape).sum(-1)

    def spread_along(self, axes: torch.Tensor) -> torch.Tensor:
        """The standard deviation along each of the unit-length `axes` (count, dim)."""
        variance = self.scale**2 * (torch.lgamma(3 / self.shape) - torch.lgamma(1 / self.shape)).exp()
        return (axes**2 @ variance).sqrt()

    def sample(self, generator: torch.Generator) -> torch.Tensor:
        seed = int(torch.randint(2**31, (), generator=generator))
        unit = scipy.stats.gennorm.rvs(self.shape.detach().cpu().numpy(), random_state=seed)
        return self.mean + self.scale * torch.tensor(unit, dtype=torch.float32).to(self.mean.device)

    def loss(self, z: torch.Tensor) -> torch.Tensor:
        """The mean negative log-density, a dimension."""
        return -self.log_density(z).mean() / z.shape[-1]


class ProbVLM(nn.Module):
    """A trunk with three heads. The mean is a residual on the centred and scaled embedding, which is what lets an
    agent judge things that it was never trained on."""

    centre: torch.Tensor
    spread: torch.Tensor

    def __init__(self, dim: int, width: int) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(dim))
        self.register_buffer("spread", torch.ones(()))
        self.log_gain = nn.Parameter(torch.zeros(()))
        self.entry = nn.Linear(dim, width)
        self.trunk = nn.Linear(width, width)
        self.mean_head, self.scale_head, self.shape_head = (nn.Linear(width, dim) for _ in range(3))

    def start(self, generator: torch.Generator) -> None:
        """Begin as a plain Gaussian around each input."""
        initialise(self, generator)
        for head in (self.mean_head, self.scale_head, self.shape_head):
            head.weight.data.zero_()

    def centre_on(self, embeddings: torch.Tensor) -> None:
        """Standardise inputs as these `embeddings` (count, dim) need it."""
        self.centre.copy_(centre := embeddings.mean(0))
        self.spread.copy_((embeddings - centre).square().mean().sqrt().clamp(min=1e-3))

    def standardise(self, embeddings: torch.Tensor) -> torch.Tensor:
        return (embeddings.to(self.centre.device) - self.centre) / self.spread

    def forward(self, embeddings: torch.Tensor) -> GeneralisedGaussian:
        x = self.standardise(embeddings)
        hidden = nn.functional.gelu(self.entry(x))
        hidden = hidden + nn.functional.gelu(self.trunk(hidden))
        return GeneralisedGaussian(
            mean=x * self.log_gain.exp() + self.mean_head(hidden),
            scale=_LEAST_SCALE + nn.functional.softplus(self.scale_head(hidden) + 1),
            shape=_SHAPES[0] + (_SHAPES[1] - _SHAPES[0]) * self.shape_head(hidden).sigmoid(),
        )
