"""Speaking with the help of what was said of similar photos, after kNN-LM (Khandelwal et al., 2020).

A decoder takes up only a part of what it is taught in a few rounds, so the held captions are read while speaking too.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch.nn.functional import normalize, pad
from torch.nn.utils.rnn import pad_sequence

from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._speaking import Voice

_NEIGHBOURS = 8
_SHARPNESS = 10.0  # of the softmax over their cosines
_ALIKE = 0.55  # one more neighbour, at this cosine, abstains: after a small game the nearest photo may be far off
_CONTEXT, _GROWTH = 3, 3.0  # a vote triples with each of the last three tokens that its caption shares


@dataclass(frozen=True)
class Recollections:
    keys: torch.Tensor
    """(count, dim): latents of unit length."""
    columns: torch.Tensor
    """(count, tokens): each caption in the decoder's vocabulary, with its end token, and then -1."""


def recollections_of(latents: torch.Tensor, captions: Sequence[str], decoder: TextDecoder) -> Recollections:
    column = {token: place for place, token in enumerate(decoder.vocabulary.tolist())}
    rows = [[column.get(token, -1) for token in decoder.token_ids(text)[: decoder.longest]] for text in captions]
    columns = pad_sequence([torch.tensor([*row, 0]) for row in rows], batch_first=True, padding_value=-1)
    return Recollections(normalize(latents), columns.to(latents.device))


class Recalling:
    """A voice to whose probabilities the nearest photos' captions add votes, of this `strength`."""

    def __init__(self, voice: Voice, recollections: Recollections, strength: float) -> None:
        self.decoder = voice.decoder
        self._voice, self._recollections, self._strength = voice, recollections, strength
        self._weights = torch.empty(0)  # (lanes, neighbours, 1)
        self._columns = self._shared = torch.empty(0)  # (lanes, neighbours, tokens)

    def begin(self, z: torch.Tensor) -> torch.Tensor:
        keys = self._recollections.keys
        cosines = normalize(z[:, : keys.shape[1]]) @ keys.T  # of several agents' latents side by side, the first
        cosines, nearest = cosines.topk(min(_NEIGHBOURS, len(keys)))
        self._weights = self._strength * (_SHARPNESS * pad(cosines, (0, 1), value=_ALIKE)).softmax(1)[:, :-1, None]
        self._columns = self._recollections.columns[nearest]
        self._shared = torch.zeros_like(self._columns)
        self._shared[..., 0] = 1
        return self._voted(self._voice.begin(z))

    def after(self, lanes: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        self._weights, self._columns = self._weights[lanes], self._columns[lanes]
        self._shared = pad((self._shared[lanes] + 1) * (self._columns == columns[:, None, None]), (1, -1))
        return self._voted(self._voice.after(lanes, columns))

    def _voted(self, scores: torch.Tensor) -> torch.Tensor:
        votes = self._weights * _GROWTH ** (self._shared.clamp(max=_CONTEXT) - 1)
        votes = votes * ((self._shared > 0) & (self._columns >= 0))
        total = torch.zeros_like(scores).scatter_add(1, self._columns.clamp(min=0).flatten(1), votes.flatten(1))
        return torch.logaddexp(scores, total.log()).log_softmax(1)
