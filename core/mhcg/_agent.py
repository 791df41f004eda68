"""An agent: what the game needs to perceive, propose and score."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from polycaption.core._backbone import siglip
from polycaption.core._device import device, seeded
from polycaption.core._photos import Photo
from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._probvlm import ProbVLM
from polycaption.core.mhcg._settings import Architecture, Proposing
from polycaption.core.mhcg._text_tower import embed_captions

_ROWS = 96  # captions decoded at once


class Networks(nn.Module):
    """An agent's own weights: psi, phi and xi of Table 1."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.image_encoder = ProbVLM(architecture.dim, architecture.encoder_width)
        self.text_encoder = ProbVLM(architecture.dim, architecture.encoder_width)
        self.decoder = TextDecoder(architecture)
        self.to(device()).eval()


@dataclass(frozen=True)
class Memory:
    """DER++'s buffer M: latents (count, dim) of the pretraining photos, with the agent's own captions of them."""

    latents: torch.Tensor
    captions: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Agent:
    """Never changed once made: learning gives a new agent, so any number of games can start from one."""

    name: str
    architecture: Architecture
    networks: Networks
    memory: Memory
    history: tuple[dict[str, Any], ...] = ()
    before_game: Networks | None = field(default=None, repr=False)
    """The networks whose outputs DER++ holds on to (h' in equation 8). None until the agent has learned."""

    @torch.no_grad()
    def perceive(self, photos: Sequence[Photo]) -> torch.Tensor:
        """Equation 1: the latents z (photos, dim), as the mean of q(z | o; psi)."""
        return self.networks.image_encoder(siglip(self.architecture.image_backbone).embed_photos(photos)).mean

    def propose(
        self, z: torch.Tensor, temperatures: Sequence[float], settings: Proposing, generator: torch.Generator
    ) -> list[str]:
        """Equation 2: a sample of q(c | z; xi) for each latent, at its own temperature."""
        return [
            caption
            for rows, heat in zip(z.split(_ROWS), torch.tensor(temperatures).split(_ROWS), strict=True)
            for caption in self.networks.decoder.sample(
                rows, heat, generator, top_p=settings.top_p, penalty=settings.repetition_penalty
            )
        ]

    def describe(self, z: torch.Tensor) -> list[str]:
        """The agent's best caption for each latent."""
        return self.propose(z, [0.0] * len(z), Proposing(), seeded(0))

    @torch.no_grad()
    def score(self, z: torch.Tensor, captions: Sequence[str]) -> list[float]:
        """log p(z | c; phi) for each latent and its caption."""
        return self.networks.text_encoder(self.embed(captions)).log_density(z).tolist()

    def embed(self, captions: Sequence[str]) -> torch.Tensor:
        return embed_captions(self.architecture.text_backbone, captions)
