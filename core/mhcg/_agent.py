"""An agent: what the game needs to perceive, propose and score."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import nn

from polycaption.core._backbone import siglip
from polycaption.core._device import device, seeded
from polycaption.core._photos import Photo
from polycaption.core.mhcg._decoder import LONGEST, TextDecoder
from polycaption.core.mhcg._probvlm import ProbVLM
from polycaption.core.mhcg._settings import Architecture, Proposing
from polycaption.core.mhcg._text_tower import embed_captions

_ROWS = 96  # captions decoded at once
_TRIES = (0.0, 0.7, 0.7)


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
        return self._sample(z, temperatures, torch.rand(len(z), LONGEST, generator=generator), settings)

    def describe(self, z: torch.Tensor) -> list[str]:
        """The agent's best caption for each latent: of its greedy one and two samples, the one that it would hold."""
        tries = len(_TRIES)
        u = torch.cat([torch.rand(tries, LONGEST, generator=_own_generator(latent)) for latent in z])
        repeated = z.repeat_interleave(tries, 0)
        captions = self._sample(repeated, _TRIES * len(z), u, Proposing())
        best = torch.tensor(self.score(repeated, captions)).view(-1, tries).argmax(1)
        return [captions[tries * row + choice] for row, choice in enumerate(best.tolist())]

    def _sample(
        self, z: torch.Tensor, temperatures: Sequence[float], u: torch.Tensor, settings: Proposing
    ) -> list[str]:
        chunks = zip(z.split(_ROWS), torch.tensor(temperatures).split(_ROWS), u.split(_ROWS), strict=True)
        sample = partial(self.networks.decoder.sample, top_p=settings.top_p, penalty=settings.repetition_penalty)
        return [caption for chunk in chunks for caption in sample(*chunk)]

    @torch.no_grad()
    def score(self, z: torch.Tensor, captions: Sequence[str]) -> list[float]:
        """log p(z | c; phi) for each latent and its caption."""
        return self.networks.text_encoder(self.embed(captions)).log_density(z).tolist()

    def embed(self, captions: Sequence[str]) -> torch.Tensor:
        return embed_captions(self.architecture.text_backbone, captions)


def _own_generator(latent: torch.Tensor) -> torch.Generator:
    """Seeded by the latent's signs, so that a photo's best caption does not depend on the photos around it."""
    return seeded(zlib.crc32((latent > 0).cpu().numpy().tobytes()))
