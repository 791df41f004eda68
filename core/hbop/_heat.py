"""Appendix D.2: GradCAM on BLIP's cross-attention, for a caption or for one of its words."""

import re

import numpy as np
import torch

from polycaption.core._errors import PolycaptionError
from polycaption.core.hbop._blip import Encoded, blip
from polycaption.core.hbop._views import everything

_PROMPT = "a picture of"
_LONGEST = 100  # tokens


def span_of(text: str, word: str | None) -> list[tuple[int, int]]:
    """Where `word` stands in `text`, as character ranges; the whole text if there is no word."""
    if not text.strip():
        raise PolycaptionError("the text to explain is empty")
    if word is None:
        return [(0, len(text))]
    pattern = r"(?<!\w)" + r"\s+".join(map(re.escape, word.split())) + r"(?!\w)"
    spans = [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]
    if not word.strip() or not spans:
        raise PolycaptionError(f"the word '{word}' is not in the text '{' '.join(text.split())}'")
    return spans


def relevance(encoded: Encoded, text: str, spans: list[tuple[int, int]]) -> torch.Tensor:
    """Attention times its positive gradient, (layers, heads, keys), for the likelihood of the tokens in `spans`."""
    model = blip()
    tokens, prompt = model.tokenizer.encode(text, add_special_tokens=False), model.prompt_ids(_PROMPT)
    if len(tokens.ids) > _LONGEST:
        raise PolycaptionError(f"the text to explain has {len(tokens.ids)} tokens; the most is {_LONGEST}")
    chosen = [i for i, (start, end) in enumerate(tokens.offsets) if any(start < b and a < end for a, b in spans)]
    if not chosen:
        raise PolycaptionError("the text to explain has nothing that BLIP can read")
    predicting = [len(prompt) + i - 1 for i in chosen]
    with torch.inference_mode(False), torch.enable_grad():
        ids = torch.tensor([prompt + tokens.ids[: chosen[-1]]], device=model.model.device)
        attentions: list[torch.Tensor] = []
        hidden, _ = model.decode(ids, encoded, everything(model.grid)[None], attentions=attentions)
        log_p = model.logits(hidden[0, predicting]).log_softmax(-1)
        gradients = torch.autograd.grad(log_p[range(len(chosen)), [tokens.ids[i] for i in chosen]].sum(), attentions)
    return (torch.stack(attentions).detach() * torch.stack(gradients).clamp(min=0))[:, :, predicting].sum(2).cpu()


def heat_map(encoded: Encoded, text: str, spans: list[tuple[int, int]]) -> np.ndarray:
    """(grid, grid) from 0 to 1, spanning the photo."""
    grid = blip().grid
    heat = relevance(encoded, text, spans).sum((0, 1))[1:-1].reshape(grid, grid).numpy()
    return heat / max(heat.max(), 1e-12)
