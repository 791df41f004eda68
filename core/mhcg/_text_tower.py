"""A small stand-in for SigLIP's text tower, which would otherwise be most of a judgement's cost."""

import threading
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn
from torch.nn.functional import normalize
from transformers import AutoModel

from polycaption.core._backbone import backbone
from polycaption.core._device import seeded
from polycaption.core._hub import MINILM, SIGLIP, pretrained, shared, tokenizer_of
from polycaption.core._progress import track
from polycaption.core.mhcg._training import batches, initialise, minimise, own_weights, with_lora

DISTILLED = "siglip-text-mini-1"
"""Stored agents name the tower that they were trained on, so other weights must get another name."""


class TextTower(nn.Module):
    """MiniLM with LoRA, and a linear head into SigLIP's space."""

    def __init__(self, folder: Path, dim: int) -> None:
        super().__init__()
        base = pretrained(AutoModel, folder)
        self.encoder = with_lora(base, ["query", "value", "intermediate.dense", "output.dense"], 16, 32)
        self.head = nn.Linear(base.config.hidden_size, dim, device=base.device)
        self._tokenizer = tokenizer_of(folder)
        self._tokenizing = threading.Lock()  # padding and truncation are state of a fast tokenizer

    def forward(self, texts: Sequence[str]) -> torch.Tensor:
        with self._tokenizing:
            tokens = self._tokenizer(list(texts), padding=True, truncation=True, max_length=64, return_tensors="pt")
        tokens = tokens.to(self.head.weight.device)
        weights = tokens.attention_mask[..., None]
        return normalize(self.head((self.encoder(**tokens).last_hidden_state * weights).sum(1) / weights.sum(1)))

    @torch.no_grad()
    def embed_texts(self, texts: Sequence[str]) -> torch.Tensor:
        """Unit-length embeddings, (count, dim) on the CPU."""
        distinct = sorted(dict.fromkeys(texts), key=len)
        chunks = [distinct[i : i + 64] for i in range(0, len(distinct), 64)]
        rows = torch.cat([self(chunk) for chunk in (track("Encoding captions", chunks) if chunks[8:] else chunks)])
        position = {text: i for i, text in enumerate(distinct)}
        return rows[[position[text] for text in texts]].cpu()


def _load_shipped(folder: Path) -> TextTower:
    weights = load_file(str(files("polycaption.checkpoints") / DISTILLED / "weights.safetensors"))
    tower = TextTower(folder, len(weights["head.bias"]))
    for name, parameter in own_weights(tower).items():
        parameter.copy_(weights[name])
    return tower


def embed_captions(tower: str, captions: Sequence[str]) -> torch.Tensor:
    """Embeddings by the distilled tower, or by the text tower of the backbone named `tower`."""
    return (shared(_load_shipped, MINILM) if tower == DISTILLED else backbone(tower)).embed_texts(captions)


def distil(texts: Sequence[str], folder: Path, out: Path, *, epochs: int, seed: int) -> TextTower:
    """Train a tower on the sentence encoder in `folder` to give SigLIP's embeddings of `texts`. It sees no photo."""
    generator = seeded(seed)
    targets = backbone(SIGLIP).embed_texts(texts)
    tower = TextTower(folder, targets.shape[1])
    targets = targets.to(tower.head.weight.device)
    centre = targets.mean(0)
    initialise(tower, generator)
    tower.head.weight.data *= 0.05
    tower.head.bias.data.copy_(centre)

    def loss(batch: list[int]) -> torch.Tensor:
        # All captions share most of their direction; what tells them apart is the rest.
        student, teacher = tower([texts[i] for i in batch]), targets[batch]
        apart = 1 - torch.cosine_similarity(student - centre, teacher - centre)
        return (apart + (student - teacher).square().sum(1)).mean()

    steps = batches([len(text) for text in texts], 32, epochs, generator)
    minimise("Distilling", loss, tower.parameters(), steps, 2e-3)
    save_file({name: weight.half().cpu() for name, weight in own_weights(tower).items()}, out)
    return tower
