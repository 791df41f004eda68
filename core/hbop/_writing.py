"""Section 3.3, the image captioning module: a caption for each view, all in one batch."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import torch

from polycaption.core._sampling import draw
from polycaption.core.hbop._blip import Blip, Encoded, Past

_ROWS = 64
# Steering away from a view would favour whatever is absurd under it. So a token must be within this many nats of
# the likeliest under the other views, or it is marked down.
_PLAUSIBLE, _IMPLAUSIBLE = 3.0, 20.0


@dataclass(frozen=True, eq=False)
class Request:
    view: torch.Tensor
    prompt: str
    temperature: float = 1.0
    guides: tuple[tuple[torch.Tensor, float], ...] = ()
    """More views, each with a weight that pulls the logits towards its own or, if negative, pushes them away."""
    then: tuple[int, torch.Tensor] | None = None
    """After so many tokens, this view takes the place of all the others."""
    least: int = 0
    """Tokens to write at least, for a `Chooser` that heeds it."""
    group: int = 0
    """Tells such a `Chooser` that this row need differ only from the others of its group."""
    opening: str = ""
    """The caption's first words, which are given. Unlike the prompt, they are a part of it."""
    most: float = math.inf
    """Tokens, with the opening's, after which the row is cut off."""


@dataclass(eq=False)
class Row:
    request: Request
    prompt: list[int]
    written: list[int] = field(default_factory=list)
    """Ends with the end token, unless a length limit cut the row off."""

    def goes_on(self, end: int) -> bool:
        return self.written[-1:] != [end] and len(self.written) < self.request.most

    @property
    def views(self) -> list[torch.Tensor]:
        if self.request.then and len(self.written) >= self.request.then[0]:
            return [self.request.then[1]]
        return [self.request.view, *(view for view, _ in self.request.guides)]


class Chooser(Protocol):
    @property
    def max_length(self) -> int:
        """In tokens, the prompt's and the first and last ones too, as transformers counts."""

    def choose(self, blip: Blip, rows: Sequence[Row], logits: torch.Tensor, u: torch.Tensor) -> list[int]:
        """Each row's next token, from its `logits` and a uniform draw `u`."""


@dataclass(frozen=True)
class Sampling:
    """Plain sampling, with PnP-VQA's settings."""

    top_k: int = 50
    top_p: float = 1.0
    min_length: int = 10
    max_length: int = 20

    def choose(self, blip: Blip, rows: Sequence[Row], logits: torch.Tensor, u: torch.Tensor) -> list[int]:
        if len(rows[0].prompt) + len(rows[0].written) < self.min_length:
            logits[:, blip.end] = -torch.inf
        temperatures = torch.tensor([row.request.temperature for row in rows])
        return draw(logits, temperatures, u, top_k=self.top_k, top_p=self.top_p).tolist()


def write(
    blip: Blip, encoded: Encoded, requests: Sequence[Request], chooser: Chooser, generator: torch.Generator
) -> list[str]:
    """A caption for each request, without its prompt."""
    return [blip.text_of(row.written) for row in write_rows(blip, encoded, requests, chooser, generator)]


def write_rows(
    blip: Blip, encoded: Encoded, requests: Sequence[Request], chooser: Chooser, generator: torch.Generator
) -> list[Row]:
    rows = [Row(request, blip.prompt_ids(request.prompt), blip.token_ids(request.opening)) for request in requests]
    for i in range(0, len(rows), _ROWS):
        _fill(blip, encoded, rows[i : i + _ROWS], chooser, generator)
    return rows


@torch.no_grad()
def _fill(blip: Blip, encoded: Encoded, rows: list[Row], chooser: Chooser, generator: torch.Generator) -> None:
    decoder = _Decoder(blip, encoded)
    for length in range(min(len(row.prompt) for row in rows), chooser.max_length):
        hidden, lanes = decoder.step(rows, length)
        u = torch.rand(len(rows), generator=generator)
        # The others are still reading a longer prompt, or their opening.
        if ready := [place for place, row in enumerate(rows) if length >= len(row.prompt + row.written)]:
            read = sorted({lane for place in ready for lane in lanes[place]})
            logits = blip.logits(hidden[read])
            guided = torch.stack([_guided(logits[list(map(read.index, lanes[p]))], rows[p].request) for p in ready])
            tokens = chooser.choose(blip, [rows[place] for place in ready], guided, u[ready])
            for place, token in zip(ready, tokens, strict=True):
                rows[place].written.append(token)
        if not (rows := [row for row in rows if row.goes_on(blip.end)]):
            break


class _Decoder:
    """The batch has a lane for each view of each row. Rows share a lane while they have seen and written the same."""

    def __init__(self, blip: Blip, encoded: Encoded) -> None:
        self._blip, self._encoded = blip, encoded
        self._past: Past | None = None
        self._lanes: dict[Row, list[int]] = {}

    def step(self, rows: list[Row], length: int) -> tuple[torch.Tensor, list[list[int]]]:
        """Each lane's hidden state after `length` tokens, and each row's lanes."""
        lanes: dict[tuple[int, tuple[int, ...], torch.Tensor], int] = {}
        for row in rows:
            ids = tuple((row.prompt + row.written)[length - 1 if self._past else 0 : length])
            parents = self._lanes.get(row, itertools.repeat(0))
            self._lanes[row] = [
                lanes.setdefault((parent, ids, view), len(lanes))
                for parent, view in zip(parents, row.views, strict=False)
            ]
        kept, inputs, views = (list(part) for part in zip(*lanes, strict=True))
        if self._past and kept != list(range(len(self._past[0][0]))):
            index = torch.tensor(kept, device=self._blip.model.device)
            self._past = [(k.index_select(0, index), v.index_select(0, index)) for k, v in self._past]
        batch = torch.tensor(inputs, device=self._blip.model.device)
        hidden, self._past = self._blip.decode(batch, self._encoded, torch.stack(views), self._past)
        return hidden[:, -1], [self._lanes[row] for row in rows]


def _guided(logits: torch.Tensor, request: Request) -> torch.Tensor:
    """One row's scores from the `logits` under each of its views."""
    if len(logits) == 1:
        return logits[0]
    pulls = torch.tensor([weight for _, weight in request.guides]).to(logits)
    weights = torch.cat([1 - pulls.sum()[None], pulls])
    towards = weights.clamp(min=0) @ logits / weights.clamp(min=0).sum()
    return weights @ logits - _IMPLAUSIBLE * (towards < towards.max() - _PLAUSIBLE)
