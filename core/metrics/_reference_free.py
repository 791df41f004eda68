"""Scores of a caption against its photo (MHCG, section 4.2), and BLIP's opinion as a second judge."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from polycaption.core._backbone import backbone
from polycaption.core._photos import Photo, read_photo
from polycaption.core.hbop._blip import blip
from polycaption.core.hbop._views import everything

CLIP = "open_clip:ViT-B-32:openai"
_PREFIX = "A photo depicts "
_BLIP_PROMPT = "a picture of"
_BLIP_TOKENS = 100


def pac_model(weights: Path) -> str:
    """PAC-S's authors fine-tuned OpenAI's ViT-B/32, and publish it as clip_ViT-B-32.pth."""
    return f"open_clip:ViT-B-32-quickgelu:{weights.as_posix()}"


def cosines(model: str, photos: Sequence[Photo], captions: Sequence[str], prefix: str = _PREFIX) -> np.ndarray:
    """Of each caption with its photo."""
    space = backbone(model)
    return (space.embed_photos(photos) * space.embed_texts([prefix + text for text in captions])).sum(1).numpy()


def clip_s(model: str, photos: Sequence[Photo], captions: Sequence[str]) -> np.ndarray:
    return 2.5 * cosines(model, photos, captions).clip(0)


def pac_s(model: str, photos: Sequence[Photo], captions: Sequence[str]) -> np.ndarray:
    return 2.0 * cosines(model, photos, captions).clip(0)


def ref_pac_s(
    model: str, photos: Sequence[Photo], captions: Sequence[str], gold: Sequence[Sequence[str]]
) -> np.ndarray:
    """The harmonic mean of PAC-S and the caption's cosine with its nearest reference."""
    embed, pac = backbone(model).embed_texts, pac_s(model, photos, captions)
    texts = (embed([_PREFIX + text for text in (caption, *own)]) for caption, own in zip(captions, gold, strict=True))
    nearest = np.array([float((rows[1:] @ rows[0]).max()) for rows in texts]).clip(0)
    return 2 * pac * nearest / (pac + nearest).clip(1e-12)


@torch.no_grad()
def blip_likelihoods(photo: Photo, captions: Sequence[str]) -> list[float]:
    """BLIP's log-likelihood of each caption given the photo at 224 px, in nats a token, the end token included."""
    model = blip()
    encoded, prompt = model.glance(read_photo(photo)), model.prompt_ids(_BLIP_PROMPT)
    rows = [torch.tensor([*prompt, *model.token_ids(text)[:_BLIP_TOKENS], model.end]) for text in captions]
    ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(model.model.device)
    hidden, _ = model.decode(ids[:, :-1], encoded, everything(encoded.grid).expand(len(rows), -1))
    spans = [(own[len(prompt) - 1 : len(row) - 1], row[len(prompt) :]) for own, row in zip(hidden, rows, strict=True)]
    return [-torch.nn.functional.cross_entropy(model.logits(own).cpu(), right).item() for own, right in spans]
