"""Line 25 of Algorithm 1: the text decoder and the text encoder learn from the held captions, with DER++."""

import copy
import dataclasses
import math
from collections.abc import Callable, Sequence

import peft
import torch
from torch import nn

from polycaption.core._hub import copy_sharing_frozen
from polycaption.core.mhcg._agent import Agent, Networks
from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._probvlm import ProbVLM
from polycaption.core.mhcg._settings import Learning, Replay
from polycaption.core.mhcg._training import batches, initialise, minimise

Loss = Callable[[list[int]], torch.Tensor]


def learn(
    agent: Agent, z: torch.Tensor, captions: Sequence[str], settings: Learning, generator: torch.Generator
) -> tuple[Agent, float, float]:
    """The agent after learning `captions` of the latents `z`, with its decoder's and its encoder's loss."""
    lesson = _Lesson(agent, z, captions, settings, generator)
    networks = copy_sharing_frozen(agent.networks)
    decoder_loss = lesson.teach_decoder(networks.decoder)
    networks.text_encoder, encoder_loss = lesson.teach_encoder(networks.text_encoder)
    return dataclasses.replace(agent, networks=networks, before_game=lesson.past), decoder_loss, encoder_loss


def jittered(z: torch.Tensor, noise: float, generator: torch.Generator) -> torch.Tensor:
    """Noise keeps a decoder from learning a few hundred latents by heart."""
    return z + noise * torch.randn(z.shape, generator=generator).to(z.device)


@dataclasses.dataclass
class _Lesson:
    agent: Agent
    z: torch.Tensor
    captions: Sequence[str]
    settings: Learning
    generator: torch.Generator

    @property
    def past(self) -> Networks:
        return self.agent.before_game or self.agent.networks

    def teach_decoder(self, decoder: TextDecoder) -> float:
        """Equations 4 and 8, for the LoRA weights and the prefix mapper."""
        decoder.add_words(self.captions)
        memory = self.agent.memory

        def fit(z: torch.Tensor, captions: Sequence[str]) -> Loss:
            return lambda batch: decoder.loss(
                jittered(z[batch], self.settings.noise, self.generator), [captions[i] for i in batch]
            )

        def drift(batch: list[int]) -> torch.Tensor:
            pairs = memory.latents[batch], [memory.captions[i] for i in batch]
            with torch.no_grad():
                then, _ = self.past.decoder(*pairs)
            return nn.functional.mse_loss(decoder(*pairs)[0][:, : then.shape[1]], then)

        recall = fit(memory.latents, memory.captions)
        loss = self._with_replay(fit(self.z, self.captions), drift, recall, self.settings.decoder_replay)
        return self._minimise("decoder", loss, decoder, self.settings.decoder_rate)

    def teach_encoder(self, encoder: ProbVLM) -> tuple[ProbVLM, float]:
        """Equation 5 with the same replay terms, through a LoRA that is merged in afterwards."""
        architecture, memory = self.agent.architecture, self.agent.memory
        layers = [name for name, module in encoder.named_children() if isinstance(module, nn.Linear)]
        config = peft.LoraConfig(r=architecture.lora_rank, lora_alpha=architecture.lora_alpha, target_modules=layers)
        adapted = peft.LoraModel(copy.deepcopy(encoder), config, "default")
        initialise(adapted, self.generator)
        held, remembered = self.agent.embed(self.captions), self.agent.embed(memory.captions)

        def drift(batch: list[int]) -> torch.Tensor:
            with torch.no_grad():
                then = self.past.text_encoder(remembered[batch])
            return nn.functional.mse_loss(torch.stack(adapted(remembered[batch])), torch.stack(then))

        loss = self._with_replay(
            lambda batch: adapted(held[batch]).loss(self.z[batch]),
            drift,
            lambda batch: adapted(remembered[batch]).loss(memory.latents[batch]),
            self.settings.encoder_replay,
        )
        final = self._minimise("encoder", loss, adapted, self.settings.encoder_rate)
        return adapted.merge_and_unload().requires_grad_(True), final

    def _with_replay(self, new: Loss, drift: Loss, recall: Loss, weights: Replay) -> Loss:
        """Equation 8. Each of its two replay terms draws a batch of its own from the buffer."""

        def replayed() -> list[int]:
            order = torch.randperm(len(self.agent.memory.captions), generator=self.generator)
            return order[: self.settings.replay_batch_size].tolist()

        return lambda batch: new(batch) + weights.outputs * drift(replayed()) + weights.captions * recall(replayed())

    def _minimise(self, part: str, loss: Loss, module: nn.Module, rate: float) -> float:
        settings = self.settings
        an_epoch = math.ceil(len(self.captions) / settings.batch_size)
        epochs = max(settings.epochs, math.ceil(settings.least_steps / an_epoch))
        steps = batches([len(caption) for caption in self.captions], settings.batch_size, epochs, self.generator)
        return minimise(f"{self.agent.name} learns: text {part}", loss, module.parameters(), steps, rate)
