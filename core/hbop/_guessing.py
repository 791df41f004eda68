"""Captions of a box that open on a word of the detector's choice.

Left to itself, BLIP opens on whoever carries the purse, though it finds "a purse" likely enough.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from polycaption.core._words import SMALL, is_plural, is_verb
from polycaption.core.hbop._blip import Blip
from polycaption.core.hbop._candidates import CLOSE_UP
from polycaption.core.hbop._naming import TOO_WIDE
from polycaption.core.hbop._writing import Chooser, Request, Row

_LIKELY = 50
_LONGEST = 7  # tokens


def guess_requests(close: torch.Tensor, dim: torch.Tensor, first_group: int) -> list[Request]:
    """Two, so that both views suggest words. After its guess, each looks `close` alone."""
    return [
        Request(view, CLOSE_UP, 0.0, then=(2, close), group=group, opening="a", most=_LONGEST)
        for group, view in enumerate((close, dim), first_group)
    ]


@dataclass(frozen=True)
class Guessing:
    """A chooser that gives each of the `guess_requests` its second word, and leaves all else to `usual`.

    Of the words that BLIP finds likely in either view, they get those with the best `scores`. A guess may be half a
    name, as "a surf" is.
    """

    usual: Chooser
    scores: Callable[[Sequence[str]], dict[str, float]]

    @property
    def max_length(self) -> int:
        return self.usual.max_length

    def choose(self, blip: Blip, rows: Sequence[Row], logits: torch.Tensor, u: torch.Tensor) -> list[int]:
        tokens = self.usual.choose(blip, rows, logits, u)
        if places := [place for place, row in enumerate(rows) if row.request.opening and len(row.written) == 1]:
            likeliest = logits[places].softmax(1).sum(0).argsort(descending=True)[: 10 * _LIKELY].tolist()
            token_of = dict(zip(blip.pieces(likeliest), likeliest, strict=True))
            scores = self.scores([word for word in token_of if _may_open(word)][:_LIKELY])
            for place, word in zip(places, sorted(scores, key=scores.__getitem__, reverse=True), strict=False):
                tokens[place] = token_of[word]
        return tokens


def _may_open(word: str) -> bool:
    is_word = word.isascii() and word.isalpha() and len(word) > 1
    return is_word and not (word in SMALL or word in TOO_WIDE or is_verb(word) or is_plural(word))
