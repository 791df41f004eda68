"""Keeping an agent from making up words.

Where the lexicon puts a noun in a verb's place, the decoder makes a verb of it: "furting". Once a listener accepts
such a word, its lexicon favours that too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch

from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._speaking import Voice

_NEVER = -1e4  # finite, since the lexicon may take a softmax over none but such tokens


@dataclass(frozen=True)
class Spelling:
    endings: torch.Tensor
    """(vocabulary,): the tokens that add letters to the word before them."""
    pairs: torch.Tensor
    """(2, count): the columns of each token and an ending that has followed it."""


def spelling_of(captions: Sequence[str], decoder: TextDecoder) -> Spelling:
    column = {token: place for place, token in enumerate(decoder.vocabulary.tolist())}
    endings = {token for token in column if decoder.text_of([token, token]).isalpha()}
    seen = {pair for caption in captions for pair in pairwise(decoder.token_ids(caption))}
    pairs = [[column[token], column[ending]] for token, ending in seen if token in column and ending in endings]
    device = decoder.vocabulary.device
    is_ending = torch.tensor([token in endings for token in column], device=device)
    return Spelling(is_ending, torch.tensor(pairs, dtype=torch.long, device=device).view(-1, 2).T)


class Spelled:
    """A voice that adds an ending to a token only if it has seen the two together."""

    def __init__(self, voice: Voice, spelling: Spelling) -> None:
        self.decoder, self._voice, self._spelling = voice.decoder, voice, spelling

    def begin(self, z: torch.Tensor) -> torch.Tensor:
        return self._voice.begin(z)

    def after(self, lanes: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        tokens, endings = self._spelling.pairs
        lane, pair = (columns[:, None] == tokens).nonzero().T
        unseen = self._spelling.endings.repeat(len(columns), 1)
        unseen[lane, endings[pair]] = False
        return self._voice.after(lanes, columns).masked_fill(unseen, _NEVER).log_softmax(1)
