"""Appendix D.2: GradCAM on BLIP's cross-attention, for a caption or for one of its words."""

import re

import numpy as np
import torch
from scipy.ndimage import gaussian_filter

from polycaption.core._errors import PolycaptionError
from polycaption.core.hbop._blip import Encoded, blip
from polycaption.core.hbop._views import everything

_PROMPT = "a picture of"
_LONGEST = 100  # tokens
_SINK = 0.75  # of the median norm. BLIP-large's patches have about 26, and its sinks about 1
_BLUR = 1.3  # patches


def span_of(text: str, word: str | None) -> list[tuple[int, int]]:
    """Where `word` stands in `text`, as character ranges; with no word, where each word does."""
    spans = [match.span() for match in re.finditer(r"\w+", text)]
    if not spans:
        raise PolycaptionError("the text to explain has no words")
    if word is None:
        return spans
    pattern = r"(?<!\w)" + r"\s+".join(map(re.escape, word.split())) + r"(?!\w)"
    spans = [match.span() for match in re.finditer(pattern, text, re.IGNORECASE)]
    if not word.strip() or not spans:
        raise PolycaptionError(f"the word '{word}' is not in the text '{' '.join(text.split())}'")
    return spans


def relevance(encoded: Encoded, text: str, spans: list[tuple[int, int]]) -> torch.Tensor:
    """Attention times its positive gradient, (layers, heads, keys), summed over the words at `spans`.

    A captioner predicts a word one position before it reads it. So the gradient of the word's likelihood is taken
    at the former, and the attention at the latter, where the model looks for that word and not for any next one.
    """
    model = blip()
    tokens, prompt = model.tokenizer.encode(text, add_special_tokens=False), model.prompt_ids(_PROMPT)
    if len(tokens.ids) > _LONGEST:
        raise PolycaptionError(f"the text to explain has {len(tokens.ids)} tokens; the most is {_LONGEST}")
    offsets = list(enumerate(tokens.offsets, len(prompt)))
    words = [own for a, b in spans if (own := [place for place, (start, end) in offsets if start < b and a < end])]
    if not words:
        raise PolycaptionError("the text to explain has nothing that BLIP can read")
    with torch.inference_mode(False), torch.enable_grad():
        places = torch.tensor([place for word in words for place in word])
        ids = torch.tensor((prompt + tokens.ids)[: words[-1][-1] + 1], device=model.model.device)
        attentions: list[torch.Tensor] = []
        hidden, _ = model.decode(ids[None], encoded, everything(model.grid)[None], attentions=attentions)
        log_p = model.logits(hidden[0, places - 1]).log_softmax(-1).gather(1, ids[places, None])
        gradient = torch.stack(torch.autograd.grad(log_p.sum(), attentions))
    attention = torch.stack(attentions).detach()
    maps = [attention[:, :, word[-1]] * gradient[:, :, word[0] - 1 : word[-1]].sum(2).clamp(min=0) for word in words]
    return torch.stack(maps).sum(0).cpu()


def heat_map(encoded: Encoded, text: str, spans: list[tuple[int, int]]) -> np.ndarray:
    """(grid, grid) from 0 to 1, spanning the photo."""
    shape = encoded.grid, encoded.grid
    heat = relevance(encoded, text, spans).sum((0, 1))[1:-1].reshape(shape).numpy()
    heat = without_sinks(heat, encoded.embeddings[1:].norm(dim=1).reshape(shape).cpu().numpy())
    return (heat - heat.min()) / max(np.ptp(heat), 1e-12)


def without_sinks(heat: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """`heat` blurred, with each sink filled in from its neighbours.

    The encoder empties about a tenth of the patches of their content, and their heat says nothing of their place.
    """
    real = (norms > _SINK * np.median(norms)).astype(heat.dtype)
    return gaussian_filter(heat * real, _BLUR) / (gaussian_filter(real, _BLUR) + 0.05)
