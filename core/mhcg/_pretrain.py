"""Training an agent from captioned photos: ProbVLM's recipe for its encoders, ClipCap's for its decoder."""

import dataclasses
import hashlib
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch

from polycaption.core._backbone import embed_photos
from polycaption.core._device import seeded
from polycaption.core._errors import PolycaptionError
from polycaption.core._hub import DISTILGPT2, SIGLIP
from polycaption.core.mhcg._agent import Agent, Memory, Networks
from polycaption.core.mhcg._checkpoint import Checkpoint
from polycaption.core.mhcg._decoder import TextDecoder, language_model, plain
from polycaption.core.mhcg._settings import UNAIDED, Architecture
from polycaption.core.mhcg._text_tower import DISTILLED, embed_captions
from polycaption.core.mhcg._training import batches, initialise, jittered, minimise

_NOISE = 0.6
_MEMORY = 2000  # 3 MB of latents
_ENCODER_EPOCHS = 2
# Weights of each encoder's loss on the other modality; on its own modality the weight is 1. The image encoder
# stays close to its input, as in ProbVLM. The text encoder's job is the other modality: it is p(z | c).
_IMAGE_ACROSS, _TEXT_ACROSS = 1e-4, 10.0
_LEAST_GAIN = 0.1
_LONGEST = (30, 120)  # tokens. English fits the first; GPT-2 spells other scripts byte by byte.


def pretrain(
    name: str,
    captioned: Mapping[Path, Sequence[str]],
    *,
    epochs: int = 4,
    seed: int = 0,
    distilled_text: bool = True,
    image_backbone: str = SIGLIP,
    decoder: str = DISTILGPT2,
    keep_in: Path | None = None,
) -> Agent:
    """An agent that has learned each photo's captions. Only the default backbone has a distilled text tower.

    The decoder's training, which is the long part, is kept in the file `keep_in` and goes on from there.
    """
    generator = seeded(seed)
    recipe = [(photo.name, texts) for photo, texts in captioned.items()], epochs, seed, distilled_text
    key = hashlib.sha256(repr((recipe, image_backbone, decoder)).encode()).hexdigest()
    checkpoint = Checkpoint(keep_in, key, generator) if keep_in else None
    pairs = [(i, text) for i, texts in enumerate(captioned.values()) for text in map(plain, texts) if text]
    if len({photo for photo, _ in pairs}) < 2:
        raise PolycaptionError(f"{name}: an agent needs at least two captioned photos to learn from")
    photo_of, captions = torch.tensor([photo for photo, _ in pairs]), [text for _, text in pairs]
    lengths = [len(language_model(decoder).token_ids(caption)) for caption in captions]
    longest = int(np.clip(np.percentile(lengths, 99, method="higher"), *_LONGEST))
    if cut := sum(length > longest for length in lengths):
        warnings.warn(f"{cut} of {len(captions)} captions are cut to their first {longest} tokens", stacklevel=1)

    images = embed_photos(image_backbone, list(captioned))
    architecture = Architecture(
        image_backbone=image_backbone,
        text_backbone=DISTILLED if distilled_text and image_backbone == SIGLIP else image_backbone,
        language_model=decoder,
        dim=images.shape[1],
        longest=longest,
    )
    networks = Networks(architecture)
    _train_encoders(networks, images[photo_of], embed_captions(architecture.text_backbone, captions), generator)
    with torch.no_grad():
        z = networks.image_encoder(images).mean
    steps = batches(lengths, 24, epochs, generator)
    loss = _train_decoder(networks.decoder, z[photo_of], captions, steps, generator, checkpoint)
    _train_image_decoder(networks, z, images, generator)

    record = {"step": "pretrain", "photos": len(images), "captions": len(captions), "epochs": epochs, "seed": seed}
    agent = Agent(name, architecture, networks, Memory(z[:0], ()), ({**record, "loss": round(loss, 3)},))
    return dataclasses.replace(agent, memory=_own_words(agent, z, set(captions), generator))


def _train_encoders(networks: Networks, images: torch.Tensor, texts: torch.Tensor, generator: torch.Generator) -> None:
    """Each encoder learns to explain its own modality's embedding and the paired one of the other modality."""
    image_encoder, text_encoder = networks.image_encoder, networks.text_encoder
    for encoder, embeddings in ((image_encoder, images), (text_encoder, texts)):
        encoder.start(generator)
        encoder.centre_on(embeddings)
    image_targets, text_targets = image_encoder.standardise(images), text_encoder.standardise(texts)
    # Paired embeddings agree only in part. Starting from the least-squares gain leaves the trunk, which learns only
    # about this agent's own things, as little as possible to do.
    gain = (image_targets * text_targets).mean()
    if gain < _LEAST_GAIN:
        warnings.warn(
            "the text tower hardly matches these captions with their photos, so the agent will judge poorly; "
            "for a language other than English, choose a multilingual --backbone",
            stacklevel=1,
        )
    text_encoder.log_gain.data.copy_(gain.clamp(min=_LEAST_GAIN).log())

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
    decoder: TextDecoder,
    z: torch.Tensor,
    captions: list[str],
    steps: list[list[int]],
    generator: torch.Generator,
    checkpoint: Checkpoint | None,
) -> float:
    initialise(decoder, generator)
    decoder.add_words(captions)

    def loss(batch: list[int]) -> torch.Tensor:
        return decoder.loss(jittered(z[batch], _NOISE, generator), [captions[i] for i in batch])

    return minimise("Training the text decoder", loss, decoder.parameters(), steps, 1.5e-3, checkpoint)


def _train_image_decoder(networks: Networks, z: torch.Tensor, images: torch.Tensor, generator: torch.Generator) -> None:
    decoder, observations = networks.image_decoder, networks.image_encoder.standardise(images)
    decoder.start(generator)

    def loss(batch: list[int]) -> torch.Tensor:
        return decoder(jittered(z[batch], _NOISE, generator)).loss(observations[batch])

    steps = batches([0] * len(z), 64, _ENCODER_EPOCHS, generator)
    minimise("Training the image decoder", loss, decoder.parameters(), steps, 1e-3)


def _own_words(agent: Agent, z: torch.Tensor, taught: set[str], generator: torch.Generator) -> Memory:
    """A buffer that can be handed on: the agent's own captions, less any that repeat a taught one word for word."""
    z = z[torch.randperm(len(z), generator=generator)[:_MEMORY]]
    captions = agent.propose(z, [0.35] * len(z), UNAIDED, generator)
    # An agent that can only recite needs a buffer all the same.
    kept = [i for i, caption in enumerate(captions) if caption not in taught] or list(range(len(z)))
    return Memory(z[kept], tuple(captions[i] for i in kept))
