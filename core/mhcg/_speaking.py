"""Equation 2: sampling captions, many at once, from one decoder or from several together."""

from collections.abc import Sequence
from typing import Any, Protocol

import torch

from polycaption.core._sampling import draw
from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._settings import Proposing

_ROWS = 192  # captions decoded at once


class Voice(Protocol):
    """What gives the next token's scores, for a batch whose lanes each have a latent and the tokens so far."""

    @property
    def decoder(self) -> TextDecoder:
        """Its vocabulary names the scores' columns."""

    def begin(self, z: torch.Tensor) -> torch.Tensor:
        """Log-probabilities (lanes, vocabulary) of the first token, with a lane for each latent."""

    def after(self, lanes: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        """Those of the next token, where each new lane is one of the old `lanes` with one of the `columns` added."""


class Solo:
    """One decoder, with its key-value cache."""

    def __init__(self, decoder: TextDecoder) -> None:
        self.decoder = decoder
        self._words = decoder.language.say[decoder.vocabulary]
        self._cache: Any = None

    def begin(self, z: torch.Tensor) -> torch.Tensor:
        self._cache = None
        return self._read(self.decoder.mapper(z))

    def after(self, lanes: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        self._cache.batch_select_indices(lanes)
        return self._read(self.decoder.language.read[self.decoder.vocabulary[columns]][:, None])

    def _read(self, inputs: torch.Tensor) -> torch.Tensor:
        output = self.decoder.model(inputs_embeds=inputs, cache=self._cache, use_cache=True)
        self._cache = output.cache
        return (output.last_hidden_state[:, -1] @ self._words.T).log_softmax(-1)


def sample(
    voice: Voice, z: torch.Tensor, temperatures: Sequence[float], u: torch.Tensor, settings: Proposing
) -> list[str]:
    """A caption for each row of `z` (rows, dim), at that row's temperature, by its draws `u` (rows, most tokens)."""
    chunks = zip(z.split(_ROWS), torch.tensor(temperatures).split(_ROWS), u.split(_ROWS), strict=True)
    return [caption for chunk in chunks for caption in _sample(voice, *chunk, settings)]


@torch.no_grad()
def _sample(
    voice: Voice, z: torch.Tensor, temperature: torch.Tensor, u: torch.Tensor, settings: Proposing
) -> list[str]:
    """Rows share a lane of the batch while they have the same latent and the same words, and leave it when done."""
    vocabulary = voice.decoder.vocabulary
    written: list[list[int]] = [[] for _ in z]
    latents, lanes = z.unique(dim=0, return_inverse=True)
    active, used = torch.arange(len(z)), torch.zeros(len(z), len(vocabulary), dtype=torch.bool, device=z.device)
    scores = voice.begin(latents)[lanes]
    scores[:, 0] = -torch.inf  # no empty captions
    for draws in u.T:
        # The penalty scales log-probabilities. GPT-2's raw logits lie far below zero, where it would be a ban.
        scores = torch.where(used, scores * settings.repetition_penalty, scores)
        columns = draw(scores, temperature[active], draws[active], top_p=settings.top_p)
        going = columns.nonzero()[:, 0]
        if not len(going):
            break
        active, columns = active[going.cpu()], columns[going]
        used = used[going].scatter(1, columns[:, None], True)
        for row, token in zip(active.tolist(), vocabulary[columns].tolist(), strict=True):
            written[row].append(token)
        steps, lanes = torch.stack([lanes[going], columns]).unique(dim=1, return_inverse=True)
        scores = voice.after(*steps)[lanes]
    return [voice.decoder.text_of(ids) for ids in written]
