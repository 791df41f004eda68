"""Section 5.3: the other ways to make one captioner of two agents."""

import dataclasses
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from peft.utils.merge_utils import ties
from torch import nn

from polycaption.core._errors import PolycaptionError
from polycaption.core._hub import copy_sharing_frozen
from polycaption.core._photos import Photo
from polycaption.core.mhcg._agent import Agent, Memory, best_of
from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._learning import Lesson
from polycaption.core.mhcg._settings import GameSettings, Proposing
from polycaption.core.mhcg._speaking import Solo
from polycaption.core.mhcg._store import network_tensors


def _pooled(first: Agent, second: Agent) -> tuple[Agent, Agent]:
    """Copies that each have the tokens and the memory of both, in one order."""
    if first.architecture != second.architecture:
        raise PolycaptionError(f"{first.name} and {second.name} differ in architecture, so only a game can fuse them")
    memories = first.memory, second.memory
    memory = Memory(torch.cat([m.latents for m in memories]), tuple(c for m in memories for c in m.captions))
    names = first.names.joined(second.names) if first.names else second.names
    one, other = (
        dataclasses.replace(a, networks=copy_sharing_frozen(a.networks), memory=memory, names=names)
        for a in (first, second)
    )
    one.networks.decoder.add_tokens(set(other.networks.decoder.vocabulary.tolist()))
    other.networks.decoder.vocabulary = one.networks.decoder.vocabulary
    return one, other


def averaged(first: Agent, second: Agent, share: float) -> Agent:
    """Weight averaging, with this `share` for the first."""
    return _merged(first, second, share, lambda one, other: other.lerp(one, share))


def ties_merged(first: Agent, second: Agent, share: float, density: float) -> Agent:
    """peft's TIES for what LoRA adds to the language model. The parts that have no common base are averaged."""
    weights = 2 * torch.tensor([share, 1 - share])
    return _merged(first, second, share, lambda one, other: ties([one, other], weights.to(one), density))


def _merged(
    first: Agent, second: Agent, share: float, combine: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
) -> Agent:
    """LoRA's products are combined, since those of its averaged factors would be mostly noise. Not one to save."""
    merged, other = _pooled(first, second)
    its: Any
    for own, its in zip(merged.networks.modules(), other.networks.modules(), strict=True):
        if isinstance(own, LoraLayer):
            change = combine(own.get_delta_weight("default"), its.get_delta_weight("default"))
            base = own.get_base_layer()
            base.weight = nn.Parameter((base.weight + change.detach()).to(base.weight), requires_grad=False)
            own.get_parameter("lora_B.default.weight").data.zero_()
    theirs = network_tensors(other.networks)
    for name, tensor in network_tensors(merged.networks).items():
        if tensor.is_floating_point() and "lora_" not in name:
            tensor.lerp_(theirs[name], 1 - share)
    return merged


class Ensemble:
    """Both agents read every token, and their logits are mixed: with a fixed `share` for the first, or, given a
    `temperature`, as PackLLM does, by each one's perplexity on the caption so far."""

    def __init__(self, first: Agent, second: Agent, share: float = 0.5, temperature: float | None = None) -> None:
        self._agents = _pooled(first, second)
        self._shares, self._temperature = torch.tensor([share, 1 - share]), temperature

    def best_captions(self, photos: Sequence[Photo], settings: Proposing | None = None) -> list[str]:
        (first, second), captions = self._agents, []
        duet = Duet([agent.networks.decoder for agent in self._agents], self._shares, self._temperature)
        for observations, seen in first.look_closely(photos, settings):
            z = torch.cat([seen.latents, second.latents(observations)], 1)
            captions += best_of(first.candidates(z, settings or Proposing(), seen, duet), z, self._score)
        return captions

    def _score(self, z: torch.Tensor, captions: list[str]) -> list[float]:
        scores = (agent.score(own, captions) for agent, own in zip(self._agents, z.chunk(2, 1), strict=True))
        return list(map(fmean, zip(*scores, strict=True)))


class Duet:
    """The voice of an ensemble. Its latents are the agents' side by side."""

    def __init__(self, decoders: list[TextDecoder], shares: torch.Tensor, temperature: float | None) -> None:
        self.decoder = decoders[0]
        self._solos, self._shares, self._temperature = list(map(Solo, decoders)), shares, temperature
        self._scores = self._written = torch.empty(0)  # (2, lanes, vocabulary) and (2, lanes, tokens)

    def begin(self, z: torch.Tensor) -> torch.Tensor:
        self._scores = torch.stack([solo.begin(own) for solo, own in zip(self._solos, z.chunk(2, 1), strict=True)])
        self._written = self._scores[..., :0]
        return self._mixed()

    def after(self, lanes: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        self._written = torch.cat([self._written[:, lanes], self._scores[:, lanes, columns, None]], 2)
        self._scores = torch.stack([solo.after(lanes, columns) for solo in self._solos])
        return self._mixed()

    def _mixed(self) -> torch.Tensor:
        shares = self._shares.to(self._scores)[:, None]
        if self._temperature and self._written.shape[2]:
            shares = (self._written.mean(2) / self._temperature).softmax(0)
        return (shares[..., None] * self._scores).sum(0).log_softmax(-1)


def distilled(
    student: Agent, teacher: Agent, photos: Sequence[Photo], settings: GameSettings, generator: torch.Generator
) -> Agent:
    """Knowledge distillation: the student's decoder matches the teacher's next-token probabilities along the
    teacher's best captions of `photos`, with the same replay as in a game."""
    if student.architecture.language_model != teacher.architecture.language_model:
        raise PolycaptionError(f"{student.name} and {teacher.name} have different decoders, so cannot share logits")
    z, its_z = student.perceive(photos), teacher.perceive(photos)
    captions = teacher.describe(its_z, settings.proposing)
    networks, source = copy_sharing_frozen(student.networks), copy_sharing_frozen(teacher.networks.decoder)
    decoder = networks.decoder
    decoder.add_words(captions)
    decoder.add_tokens(set(source.vocabulary.tolist()))
    source.vocabulary, source.longest = decoder.vocabulary, decoder.longest
    lesson = Lesson(student, Memory(z, tuple(captions)), settings.learning, generator)

    def divergence(batch: list[int]) -> torch.Tensor:
        texts = [captions[i] for i in batch]
        with torch.no_grad():
            target = source(its_z[batch], texts)[0].log_softmax(-1)
        own = decoder(z[batch], texts)[0].log_softmax(-1)
        return nn.functional.kl_div(own, target, reduction="batchmean", log_target=True)

    lesson.teach_decoder(decoder, divergence)
    return lesson.learned(networks)
