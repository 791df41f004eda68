"""An agent as a listener at one moment of a game, for those who ask why it judged as it did."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from torch.nn.functional import normalize

from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._probvlm import GeneralisedGaussian, ProbVLM
from polycaption.core.mhcg._text_tower import embed_captions

_LANDMARKS = 200
_GRID = (33, 9)  # across and up
_MARGIN = 3.0


class Spot(NamedTuple):
    """A distribution's shadow on a plane: its mean, and its standard deviation along each axis."""

    x: float
    y: float
    across: float
    up: float


@dataclass(frozen=True)
class Plane:
    """The plane through the photo's latent on which two captions differ most. The photo is at its origin."""

    photo: Spot
    held: Spot
    proposal: Spot
    xs: np.ndarray
    ys: np.ndarray
    log_ratio: np.ndarray
    """(ys, xs): equation 3's log-ratio, had the photo's latent been there."""


@dataclass(frozen=True, eq=False)
class Listener:
    """It holds no decoder, so one can be kept for every round."""

    _seen: GeneralisedGaussian
    _text_encoder: ProbVLM
    _tower: str
    _encoded: dict[str, torch.Tensor]
    _remembered: torch.Tensor

    @classmethod
    @torch.no_grad()
    def of(cls, agent: Agent, observations: torch.Tensor) -> Self:
        networks, tower = agent.networks, agent.architecture.text_backbone
        seen = networks.image_encoder(observations)
        return cls(seen, networks.text_encoder, tower, agent.encoded, agent.memory.latents[:_LANDMARKS])

    def latent(self, photo: int) -> list[float]:
        return self._seen.mean[photo].tolist()

    def weigh(self, photo: int, captions: list[str]) -> list[float]:
        """log p(z | c) of each caption."""
        return self._beliefs(captions).log_density(self._seen.mean[photo]).tolist()

    def worth_of_words(self, photo: int, caption: str) -> list[tuple[str, float]]:
        """What the caption's log-likelihood would lose without each word."""
        words = caption.split()
        whole, *without = self.weigh(
            photo, [caption, *(" ".join(words[:i] + words[i + 1 :]) for i in range(len(words)))]
        )
        return [(word, whole - rest) for word, rest in zip(words, without, strict=True)]

    def plane(self, photo: int, held: str, proposal: str) -> Plane:
        """Across runs from the held caption to the proposal; up is the way in which remembered photos differ most."""
        seen = GeneralisedGaussian(*(part[photo] for part in self._seen))
        old, new = (GeneralisedGaussian(*parts) for parts in zip(*self._beliefs([held, proposal]), strict=True))
        apart, (first, second) = new.mean - old.mean, self._widest
        across = normalize(apart, dim=0) if apart.norm() > 1e-3 else second
        axes = torch.stack([across, normalize(first - (first @ across) * across, dim=0)])
        spots = [
            Spot(*(axes @ (p.mean - seen.mean)).tolist(), *p.spread_along(axes).tolist()) for p in (seen, old, new)
        ]
        xs, ys = (
            np.linspace(min(spot[i] for spot in spots) - _MARGIN, max(spot[i] for spot in spots) + _MARGIN, count)
            for i, count in enumerate(_GRID)
        )
        points = seen.mean + axes.new_tensor(np.stack(np.meshgrid(xs, ys), -1)) @ axes
        log_ratio = new.log_density(points) - old.log_density(points)
        return Plane(spots[0], spots[1], spots[2], xs, ys, log_ratio.cpu().numpy())

    @cached_property
    def _widest(self) -> torch.Tensor:
        latents = torch.cat([self._remembered, self._seen.mean[:_LANDMARKS]]).cpu()
        return torch.linalg.svd(latents - latents.mean(0), full_matrices=False).Vh[:2].to(self._remembered.device)

    @torch.no_grad()
    def _beliefs(self, captions: list[str]) -> GeneralisedGaussian:
        """Adds nothing to the game's store, where an embedding from another batch could change a later verdict."""
        new = [caption for caption in captions if caption not in self._encoded]
        fresh = dict(zip(new, embed_captions(self._tower, new), strict=True)) if new else {}
        return self._text_encoder(torch.stack([fresh[c] if c in fresh else self._encoded[c] for c in captions]))
