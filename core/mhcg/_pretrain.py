"""Training an agent from captioned photos: ProbVLM's recipe for its encoders, ClipCap's for its decoder."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from polycaption.core._backbone import siglip
from polycaption.core._device import seeded
from polycaption.core._errors import PolycaptionError
from polycaption.core._hub import DISTILGPT2, SIGLIP
from polycaption.core.mhcg._agent import Agent, Memory, Networks
from polycaption.core.mhcg._decoder import LONGEST, TextDecoder, plain
from polycaption.core.mhcg._learning import jittered
from polycaption.core.mhcg._settings import Architecture, Proposing
from polycaption.core.mhcg._text_tower import DISTILLED, embed_captions
from polycaption.core.mhcg._training import batches, initialise, minimise

_NOISE = 0.6
_MEMORY = 2000  # 3 MB of latents
_ENCODER_EPOCHS = 2
# Weights of each encoder's loss on the other modality; on its own modality the weight is 1. The image encoder
# stays close to its input, as in ProbVLM. The text encoder's job is the other modality: it is p(z | c).
_IMAGE_ACROSS, _TEXT_ACROSS = 1e-4, 10.0


def pretrain(
    name: str, captioned: Mapping[Path, Sequence[str]], *, epochs: int, seed: int, distilled_text: bool = True
) -> Agent:
    """An agent that has learned each photo's captions."""
    generator = seeded(seed)
    pairs = [(i, text) for i, texts in enumerate(captioned.values()) for text in map(plain, texts) if text]
    if len({photo for photo, _ in pairs}) < 2:
        raise PolycaptionError(f"{name}: an agent needs at least two captioned photos to learn from")
    photo_of, captions = torch.tensor([photo for photo, _ in pairs]), [text for _, text in pairs]

    images = siglip(SIGLIP).embed_photos(list(captioned))
    architecture = Architecture(
        image_backbone=SIGLIP,
        text_backbone=DISTILLED if distilled_text else SIGLIP,
        language_model=DISTILGPT2,
        dim=images.shape[1],
    )
    networks = Networks(architecture)
    train_encoders(networks, images[photo_of], embed_captions(architecture.text_backbone, captions), generator)
    with torch.no_grad():
        z = networks.image_encoder(images).mean
    loss = _train_decoder(networks.decoder, z[photo_of], captions, epochs, generator)

    record = {"step": "pretrain", "photos": len(images), "captions": len(captions), "epochs": epochs, "seed": seed}
    agent = Agent(name, architecture, networks, Memory(z[:0], ()), ({**record, "loss": round(loss, 3)},))
    return dataclasses.replace(agent, memory=_own_words(agent, z, set(captions), generator))


def train_encoders(networks: Networks, images: torch.Tensor, texts: torch.Tensor, generator: torch.Generator) -> None:
    """Each encoder learns to explain its own modality's embedding and the paired one of the other modality."""
    image_encoder, text_encoder = networks.image_encoder, networks.text_encoder
    image_encoder.start(images, generator)
    text_encoder.start(texts, generator)
    image_targets, text_targets = image_encoder.standardise(images), text_encoder.standardise(texts)
    # Paired embeddings agree only in part. Starting from the least-squares gain leaves the trunk, which learns only
    # about this agent's own things, as little as possible to do.
    gain = (image_targets * text_targets).mean().clamp(min=0.1)
    text_encoder.log_gain.data.copy_(gain.log())

    def image_loss(batch: list[int]) -> torch.Tensor:
        belief = image_encoder(images[batch])
        return belief.loss(image_targets[batch]) + _IMAGE_ACROSS * belief.loss(text_targets[batch])

    def text_loss(batch: list[int]) -> torch.Tensor:
        belief = text_encoder(texts[batch])
        return belief.loss(text_targets[batch]) + _TEXT_ACROSS * belief.loss(image_targets[batch])

    steps = batches([0] * len(texts), 64, _ENCODER_EPOCHS, generator)
    minimise("Training the image encoder", image_loss, image_encoder.parameters(), steps, 1e-4)
    minimise("Training the text encoder", text_loss, text_encoder.parameters(), steps, 1e-3)


def _train_decoder(
    decoder: TextDecoder, z: torch.Tensor, captions: list[str], epochs: int, generator: torch.Generator
) -> float:
    initialise(decoder, generator)
    decoder.add_words(captions)
    lengths = [len(decoder.token_ids(caption)) for caption in captions]
    if cut := sum(length > LONGEST for length in lengths):
        warnings.warn(f"{cut} of {len(captions)} captions are cut to their first {LONGEST} tokens", stacklevel=2)

    def loss(batch: list[int]) -> torch.Tensor:
        return decoder.loss(jittered(z[batch], _NOISE, generator), [captions[i] for i in batch])

    steps = batches(lengths, 24, epochs, generator)
    return minimise("Training the text decoder", loss, decoder.parameters(), steps, 1.5e-3)


def _own_words(agent: Agent, z: torch.Tensor, taught: set[str], generator: torch.Generator) -> Memory:
    """A buffer that can be handed on: the agent's own captions, less any that repeat a taught one word for word."""
    z = z[torch.randperm(len(z), generator=generator)[:_MEMORY]]
    captions = agent.propose(z, [0.35] * len(z), Proposing(), generator)
    # An agent that can only recite needs a buffer all the same.
    kept = [i for i, caption in enumerate(captions) if caption not in taught] or list(range(len(z)))
    return Memory(z[kept], tuple(captions[i] for i in kept))
