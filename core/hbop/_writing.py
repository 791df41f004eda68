"""Section 3.3, the image captioning module: a caption for each view, all in one batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from polycaption.core._sampling import draw
from polycaption.core.hbop._blip import Blip, Encoded

_ROWS = 64


@dataclass(frozen=True)
class Sampling:
    """The lengths count every token, the prompt's and the first and last ones too, as transformers does."""

    top_k: int = 50
    top_p: float = 1.0
    min_length: int = 10
    max_length: int = 20


@dataclass(frozen=True, eq=False)
class Request:
    view: torch.Tensor
    prompt: str
    temperature: float = 1.0


def write(
    blip: Blip, encoded: Encoded, requests: Sequence[Request], sampling: Sampling, generator: torch.Generator
) -> list[str]:
    """A caption for each request, without its prompt."""
    chunks = [requests[i : i + _ROWS] for i in range(0, len(requests), _ROWS)]
    return [blip.text_of(ids) for chunk in chunks for ids in _write(blip, encoded, chunk, sampling, generator)]


@torch.no_grad()
def _write(
    blip: Blip, encoded: Encoded, requests: Sequence[Request], sampling: Sampling, generator: torch.Generator
) -> list[list[int]]:
    prompts = [blip.prompt_ids(request.prompt) for request in requests]
    rows = [list(prompt) for prompt in prompts]
    views = torch.stack([request.view for request in requests])
    temperatures = torch.tensor([request.temperature for request in requests])
    active, past = list(range(len(rows))), None
    for length in range(min(map(len, prompts)), sampling.max_length):
        ids = torch.tensor([rows[i][length - 1 if past else 0 : length] for i in active], device=blip.model.device)
        hidden, past = blip.decode(ids, encoded, views[active], past)
        logits = blip.logits(hidden[:, -1])
        if length < sampling.min_length:
            logits[:, blip.end] = -torch.inf
        u = torch.rand(len(active), generator=generator)
        tokens = draw(logits, temperatures[active], u, top_k=sampling.top_k, top_p=sampling.top_p)
        for i, token in zip(active, tokens.tolist(), strict=True):
            if length == len(rows[i]):  # otherwise the row is still reading a longer prompt
                rows[i].append(token)
        going = [place for place, i in enumerate(active) if rows[i][length] != blip.end]
        if not going:
            break
        if len(going) < len(active):
            active, past = [active[place] for place in going], [(k[going], v[going]) for k, v in past]
    return [row[len(prompt) :] for row, prompt in zip(rows, prompts, strict=True)]
