"""Lines 24 to 31 of Algorithm 1: an agent's four networks learn from the held captions, each with DER++."""

import copy
import dataclasses
import math
from collections.abc import Callable, Sequence

import peft
import torch
from torch import nn

from polycaption.core._hub import copy_sharing_frozen
from polycaption.core.mhcg._agent import Agent, Memory, Networks
from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._probvlm import ProbVLM
from polycaption.core.mhcg._settings import Learning, Replay
from polycaption.core.mhcg._training import batches, dropping_out, initialise, jittered, minimise, own_weights

Loss = Callable[[list[int]], torch.Tensor]
_Pairs = tuple[torch.Tensor, torch.Tensor]


def learn(
    agent: Agent, z: torch.Tensor, captions: Sequence[str], settings: Learning, generator: torch.Generator
) -> tuple[Agent, float, float]:
    """Line 25: the agent after learning `captions` of the latents `z`, with its decoder's and its encoder's loss."""
    lesson = Lesson(agent, Memory(z, tuple(captions)), settings, generator)
    networks, memory = copy_sharing_frozen(agent.networks), agent.memory
    networks.decoder.add_words(captions)
    decoder_loss = lesson.teach_decoder(networks.decoder, lesson.fit(networks.decoder, lesson.held))
    new, old = (agent.embed(captions), z), (agent.embed(memory.captions), memory.latents)
    encoder_loss = lesson.teach_adapter(networks, "text_encoder", new, old, settings.encoder_rate)
    return lesson.learned(networks), decoder_loss, encoder_loss


def learn_to_see(
    agent: Agent, observations: torch.Tensor, settings: Learning, generator: torch.Generator
) -> tuple[Agent, float, float]:
    """Lines 26 to 31, after `learn`: the agent with its image encoder's and its image decoder's loss."""
    assert agent.held
    lesson = Lesson(agent, agent.held, settings, generator)
    networks, old_z = copy_sharing_frozen(agent.networks), agent.memory.latents
    encoder = networks.image_encoder
    with torch.no_grad():
        z = networks.text_encoder(agent.embed(agent.held.captions)).sample(generator)
        old_o = lesson.past.image_decoder(old_z).mean  # the buffer holds no observations, so they are recalled
    rate, o, old_raw = settings.image_rate, encoder.standardise(observations), old_o * encoder.spread + encoder.centre
    encoder_loss = lesson.teach_adapter(networks, "image_encoder", (observations, z), (old_raw, old_z), rate)
    decoder_loss = lesson.teach_adapter(networks, "image_decoder", (z, o), (old_z, old_o), rate)
    return lesson.learned(networks), encoder_loss, decoder_loss


@dataclasses.dataclass
class Lesson:
    agent: Agent
    held: Memory
    settings: Learning
    generator: torch.Generator

    @property
    def past(self) -> Networks:
        return self.agent.before_game or self.agent.networks

    def learned(self, networks: Networks) -> Agent:
        return dataclasses.replace(self.agent, networks=networks, before_game=self.past, held=self.held)

    def fit(self, decoder: TextDecoder, pairs: Memory) -> Loss:
        """Equation 4."""
        return lambda batch: decoder.loss(
            jittered(pairs.latents[batch], self.settings.noise, self.generator), [pairs.captions[i] for i in batch]
        )

    def teach_decoder(self, decoder: TextDecoder, new: Loss) -> float:
        """Equation 8 around the loss `new`, for the LoRA weights and the prefix mapper."""
        memory, settings = self.agent.memory, self.settings

        def drift(batch: list[int]) -> torch.Tensor:
            pairs = memory.latents[batch], [memory.captions[i] for i in batch]
            with torch.no_grad():
                then, _ = self.past.decoder(*pairs)
            return nn.functional.mse_loss(decoder(*pairs)[0][:, : then.shape[1]], then)

        losses = new, drift, self.fit(decoder, memory)
        before = {name: weight.clone() for name, weight in own_weights(decoder).items()}
        final = self._minimise("text decoder", decoder, losses, settings.decoder_replay, settings.decoder_rate)
        for name, weight in own_weights(decoder).items():
            weight.lerp_(before[name], 1 - settings.kept)
        return final

    def teach_adapter(self, networks: Networks, name: str, new: _Pairs, old: _Pairs, rate: float) -> float:
        """Equation 5, 6 or 7 on pairs of inputs and targets, through a LoRA that is merged in afterwards."""
        adapter: ProbVLM = getattr(networks, name)
        architecture = self.agent.architecture
        layers = [name for name, module in adapter.named_children() if isinstance(module, nn.Linear)]
        config = peft.LoraConfig(r=architecture.lora_rank, lora_alpha=architecture.lora_alpha, target_modules=layers)
        adapted = peft.LoraModel(copy.deepcopy(adapter), config, "default")
        initialise(adapted, self.generator)

        def fit(pairs: _Pairs) -> Loss:
            return lambda batch: adapted(pairs[0][batch]).loss(pairs[1][batch])

        def drift(batch: list[int]) -> torch.Tensor:
            with torch.no_grad():
                then = getattr(self.past, name)(old[0][batch])
            return nn.functional.mse_loss(torch.stack(adapted(old[0][batch])), torch.stack(then))

        losses = fit(new), drift, fit(old)
        final = self._minimise(name.replace("_", " "), adapted, losses, self.settings.encoder_replay, rate)
        setattr(networks, name, adapted.merge_and_unload().requires_grad_(True))
        return final

    def _minimise(
        self, part: str, module: nn.Module, losses: tuple[Loss, Loss, Loss], weights: Replay, rate: float
    ) -> float:
        """Equation 8. Each of its two replay terms draws a batch of its own from the buffer."""
        settings, (new, drift, recall) = self.settings, losses
        an_epoch = math.ceil(len(self.held.captions) / settings.batch_size)
        epochs = max(settings.epochs, math.ceil(settings.least_steps / an_epoch))
        steps = batches(list(map(len, self.held.captions)), settings.batch_size, epochs, self.generator)
        lengths = list(map(len, self.agent.memory.captions))

        def replayed(loss: Loss, weight: float, size: int) -> Callable[[], torch.Tensor | float]:
            drawn = iter(batches(lengths, size, math.ceil(len(steps) / math.ceil(len(lengths) / size)), self.generator))
            return lambda: weight and weight * loss(next(drawn))

        outputs = replayed(drift, weights.outputs, settings.outputs_batch_size)
        captions = replayed(recall, weights.captions, settings.replay_batch_size)
        task = f"{self.agent.name} learns: {part}"
        with dropping_out(module, settings.dropout, self.generator):
            return minimise(task, lambda batch: new(batch) + outputs() + captions(), module.parameters(), steps, rate)
