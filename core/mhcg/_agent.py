"""An agent: what the game needs to perceive, propose and score."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch
from torch import nn

from polycaption.core._backbone import embed_closely, embed_from_afar, embed_photos
from polycaption.core._device import device, seeded
from polycaption.core._photos import Photo
from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._kinds import kinds_of
from polycaption.core.mhcg._lexicon import Glimpsed, Guided, Lexicon, lexicon_of
from polycaption.core.mhcg._names import Names
from polycaption.core.mhcg._probvlm import ProbVLM
from polycaption.core.mhcg._recall import Recalling, Recollections, recollections_of
from polycaption.core.mhcg._search import LONGEST, Found, search
from polycaption.core.mhcg._settings import Architecture, Proposing
from polycaption.core.mhcg._speaking import Solo, Voice, sample
from polycaption.core.mhcg._spelling import Spelled, Spelling, spelling_of
from polycaption.core.mhcg._text_tower import embed_captions

_TRIES = (0.0, 0.7, 0.7)
_WORTH = 5.0  # nats of log p(z | c), a sum over every dimension, that a nat of a search's worth is equal to


class Networks(nn.Module):
    """An agent's own weights: psi, phi, xi and theta of Table 1."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.image_encoder = ProbVLM(architecture.dim, architecture.encoder_width)
        self.text_encoder = ProbVLM(architecture.dim, architecture.encoder_width)
        self.decoder = TextDecoder(architecture)
        # p(o | z), where o is the backbone's embedding as the image encoder standardises it
        self.image_decoder = ProbVLM(architecture.dim, architecture.encoder_width)
        self.to(device()).eval()


@dataclass(frozen=True)
class Memory:
    """Latents (count, dim), each with a caption."""

    latents: torch.Tensor
    captions: tuple[str, ...]
    heard: int = 0
    """How many of them, at the end, come from games."""


@dataclass(frozen=True, eq=False)
class Agent:
    """Never changed once made: learning gives a new agent, so any number of games can start from one."""

    name: str
    architecture: Architecture
    networks: Networks
    memory: Memory
    """DER++'s buffer M: the photos that it knew before this game, with its own captions of them."""
    history: tuple[dict[str, Any], ...] = ()
    before_game: Networks | None = field(default=None, repr=False)
    """The networks whose outputs DER++ holds on to (h' in equation 8). None until the agent has learned."""
    held: Memory | None = field(default=None, repr=False)
    """What it last learned from. That joins the buffer when the agent is saved."""
    encoded: dict[str, torch.Tensor] = field(default_factory=dict, repr=False)
    """The text tower's embedding of each caption so far. In a game, agents with one tower share it."""
    names: Names | None = field(default=None, repr=False)
    """What it holds of the regions that were pointed at in its games."""

    @property
    def own_captions(self) -> tuple[str, ...]:
        """Those of its buffer that are from before any game."""
        return self.memory.captions[: len(self.memory.captions) - self.memory.heard]

    @cached_property
    def _from_games(self) -> Memory:
        own, held = len(self.own_captions), self.held or Memory(self.memory.latents[:0], ())
        return Memory(torch.cat([self.memory.latents[own:], held.latents]), self.memory.captions[own:] + held.captions)

    @cached_property
    def lexicon(self) -> Lexicon:
        own, heard = self.own_captions, self._from_games
        latents, tower = torch.cat([self.memory.latents[: len(own)], heard.latents]), self.architecture.text_backbone
        return lexicon_of(latents, own + heard.captions, len(own), self.networks.decoder, tower, self.names)

    @cached_property
    def kinds(self) -> torch.Tensor:
        own = self.own_captions
        return kinds_of(own + self._from_games.captions, len(own), self.networks.decoder, self.lexicon.free)

    @cached_property
    def spelling(self) -> Spelling:
        return spelling_of(self.own_captions + self._from_games.captions, self.networks.decoder)

    @cached_property
    def recollections(self) -> Recollections:
        """Only of games, where a judge has chosen the captions. Its own first drafts would make it worse."""
        return recollections_of(self._from_games.latents, self._from_games.captions, self.networks.decoder)

    def voice(self, settings: Proposing, unaided: Voice | None = None, glimpsed: Glimpsed | None = None) -> Voice:
        """Its decoder's, or another with the same vocabulary, with the help of its memory and its lexicon."""
        voice = unaided or Solo(self.networks.decoder)
        if settings.recall and self._from_games.captions:
            voice = Recalling(voice, self.recollections, settings.recall)
        if settings.spelling:
            voice = Spelled(voice, self.spelling)
        if not settings.guidance or len(self.lexicon.embeddings) < 2:
            return voice
        return Guided(voice, self.lexicon, settings, self.kinds if settings.grammar else None, glimpsed)

    def observe(self, photos: Sequence[Photo]) -> torch.Tensor:
        """The observations o (photos, dim): the frozen backbone's embeddings."""
        return embed_photos(self.architecture.image_backbone, photos)

    @torch.no_grad()
    def latents(self, observations: torch.Tensor) -> torch.Tensor:
        """Equation 1: the latents z (photos, dim), as the mean of q(z | o; psi)."""
        return self.networks.image_encoder(observations).mean

    def perceive(self, photos: Sequence[Photo]) -> torch.Tensor:
        return self.latents(self.observe(photos))

    def look_closely(
        self, photos: Sequence[Photo], settings: Proposing | None = None
    ) -> Iterator[tuple[torch.Tensor, Glimpsed]]:
        """A few photos at a time: their observations, and their latents with those of the parts that count."""
        embed = embed_closely if (settings or Proposing()).glimpses else embed_from_afar
        for observations, glimpses in embed(self.architecture.image_backbone, photos):
            yield observations, Glimpsed(self.latents(observations), self.latents(glimpses))

    def propose(
        self, z: torch.Tensor, temperatures: Sequence[float], settings: Proposing, generator: torch.Generator
    ) -> list[str]:
        """Equation 2: a sample of q(c | z; xi) for each latent, at its own temperature."""
        u = torch.rand(len(z), self.architecture.longest, generator=generator)
        voice = self.voice(settings.model_copy(update={"recall": 0}))
        return sample(voice, z, temperatures, u, settings)

    def describe(
        self, z: torch.Tensor, settings: Proposing | None = None, glimpsed: Glimpsed | None = None
    ) -> list[str]:
        """The agent's best caption for each latent."""
        return best_of(self.candidates(z, settings or Proposing(), glimpsed), z, self.score)

    def candidates(
        self, z: torch.Tensor, settings: Proposing, glimpsed: Glimpsed | None, unaided: Voice | None = None
    ) -> list[list[Found]]:
        """For each latent's best caption. Only photos that were `glimpsed` get a search, so none in a game does."""
        voice = self.voice(settings, unaided, glimpsed)
        if glimpsed and settings.search and isinstance(voice, Guided) and self.architecture.longest <= LONGEST:
            unguided = self.voice(settings.model_copy(update={"guidance": 0}), unaided)
            return search(unguided, z, self.lexicon, voice.bonus(z))
        return _tries(voice, z)

    def best_captions(self, photos: Sequence[Photo], settings: Proposing | None = None) -> list[str]:
        captions = []
        for _, seen in self.look_closely(photos, settings):
            captions += self.describe(seen.latents, settings, seen)
        return captions

    @torch.no_grad()
    def score(self, z: torch.Tensor, captions: Sequence[str]) -> list[float]:
        """log p(z | c; phi) for each latent and its caption."""
        return self.networks.text_encoder(self.embed(captions)).log_density(z).tolist()

    def embed(self, captions: Sequence[str]) -> torch.Tensor:
        if new := [caption for caption in dict.fromkeys(captions) if caption not in self.encoded]:
            self.encoded.update(zip(new, embed_captions(self.architecture.text_backbone, new), strict=True))
        return torch.stack([self.encoded[caption] for caption in captions])


def best_of(
    candidates: list[list[Found]], z: torch.Tensor, score: Callable[[torch.Tensor, list[str]], list[float]]
) -> list[str]:
    """For each latent, the candidate with the highest `score` and worth together."""
    rows = [row for row, own in enumerate(candidates) for _ in own]
    scores = iter(score(z[rows], [text for own in candidates for _, text in own]))
    return [max(own, key=lambda found: next(scores) + _WORTH * found.worth).text for own in candidates]


def _tries(voice: Voice, z: torch.Tensor) -> list[list[Found]]:
    """The greedy caption and two samples, of equal worth."""
    tries = len(_TRIES)
    u = torch.cat([torch.rand(tries, voice.decoder.longest, generator=_own_generator(latent)) for latent in z])
    captions = sample(voice, z.repeat_interleave(tries, 0), _TRIES * len(z), u, Proposing())
    return [[Found(0, text) for text in captions[i : i + tries]] for i in range(0, len(captions), tries)]


def _own_generator(latent: torch.Tensor) -> torch.Generator:
    """Seeded by the latent's signs, so that a photo's best caption does not depend on the photos around it."""
    return seeded(zlib.crc32((latent > 0).cpu().numpy().tobytes()))
