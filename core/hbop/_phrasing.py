"""Keeping BLIP's captions well formed and unlike each other, token by token."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

import torch

from polycaption.core._sampling import draw
from polycaption.core._words import NO_ENDING, complete_phrases
from polycaption.core.hbop._blip import Blip
from polycaption.core.hbop._slips import without_slips
from polycaption.core.hbop._writing import Row

_NON_WORDS = ("ara", "[UNK]")  # BLIP learned "arafed", "araffe" and the like from its training captions
_CONSIDERED = 30
_TOP_P = 0.9
_MOST_PENALTY, _NEVER = 2.5, 1e4


class Phrasing:
    """A chooser that allows no non-word and no end in mid-phrase.

    A bigram loses `penalty` nats each time that one of its rows writes it, up to a limit. So each row gives the
    likeliest caption that is still new, which is true more often than a sample that is as different.
    """

    def __init__(self, penalty: float, max_length: int = 26) -> None:
        self.max_length, self._penalty = max_length, penalty
        self._bigrams: dict[int, Counter[tuple[str, ...]]] = defaultdict(Counter)

    def choose(self, blip: Blip, rows: Sequence[Row], logits: torch.Tensor, u: torch.Tensor) -> list[int]:
        scores, tokens = (part.cpu() for part in logits.topk(min(_CONSIDERED, logits.shape[1])))
        return [self._next(blip, *one) for one in zip(rows, scores, tokens.tolist(), u, strict=True)]

    def _next(self, blip: Blip, row: Row, scores: torch.Tensor, tokens: list[int], u: torch.Tensor) -> int:
        written, options = blip.pieces(row.written), blip.pieces(tokens)
        if written and _is_suffix(options[0]):
            return tokens[0]  # any other way to go on from half a word makes a non-word
        bigrams = self._bigrams[row.request.group]
        may_end = len(written) >= max(1, row.request.least) and written[-1] not in NO_ENDING

        def cost(token: int, piece: str) -> float:
            if token == blip.end or piece == ".":
                return 0 if may_end else _NEVER
            if _is_suffix(piece) or piece in _NON_WORDS or [piece] == written[-1:]:
                return _NEVER
            return min(self._penalty * bigrams[*written[-1:], piece], _MOST_PENALTY)

        costs = torch.tensor([cost(*option) for option in zip(tokens, options, strict=True)])
        place = int(draw((scores - costs)[None], torch.tensor([row.request.temperature]), u[None], top_p=_TOP_P))
        if written:
            bigrams[written[-1], options[place]] += 1
        return blip.end if options[place] == "." else tokens[place]


def _is_suffix(piece: str) -> bool:
    return piece.startswith("##")


def finished_text(blip: Blip, row: Row) -> str | None:
    """The row's complete phrases up to where it loops or was cut off. None if there are none, or stray marks."""
    text = complete_phrases(blip.text_of(row.written), cut_off=row.written[-1:] != [blip.end])
    return without_slips(text) if re.fullmatch(r"\w+(?:(?:[-'/]|,? )\w+)*", text) else None
