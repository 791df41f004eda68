"""Section 3.3, the image captioning module: a caption for each view, all in one batch."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch

from polycaption.core._sampling import draw
from polycaption.core.hbop._blip import Blip, Encoded

_ROWS = 64
_NON_WORD_START = "ara"  # of "arafed", "araffe" and the like, which BLIP learned from its training captions
_NO_ENDING = "a an the and or of with in at to for from by that which is are has his her its their while next very , - '"


@dataclass(frozen=True)
class Sampling:
    """The lengths count every token, the prompt's and the first and last ones too, as transformers does."""

    top_k: int = 50
    top_p: float = 1.0
    min_length: int = 10
    max_length: int = 20
    tidy: bool = False
    """Rule out loops, non-words and an end in the middle of a phrase."""


@dataclass(frozen=True, eq=False)
class Request:
    view: torch.Tensor
    prompt: str
    temperature: float = 1.0


@dataclass(frozen=True)
class Written:
    text: str
    """Without the prompt."""
    finished: bool
    """False if the length limit cut it off."""
    log_p: tuple[float, ...]
    """Of each token, under the request's view."""


@dataclass
class _Row:
    ids: list[int]
    log_p: list[float] = field(default_factory=list)

    @property
    def written(self) -> list[int]:
        return self.ids[len(self.ids) - len(self.log_p) :]


def write(
    blip: Blip, encoded: Encoded, requests: Sequence[Request], sampling: Sampling, generator: torch.Generator
) -> list[Written]:
    chunks = [requests[i : i + _ROWS] for i in range(0, len(requests), _ROWS)]
    rows = [row for chunk in chunks for row in _write(blip, encoded, chunk, sampling, generator)]
    return [Written(blip.text_of(row.written), row.ids[-1] == blip.end, tuple(row.log_p)) for row in rows]


@torch.no_grad()
def _write(
    blip: Blip, encoded: Encoded, requests: Sequence[Request], sampling: Sampling, generator: torch.Generator
) -> list[_Row]:
    rows = [_Row(blip.prompt_ids(request.prompt)) for request in requests]
    views = torch.stack([request.view for request in requests])
    temperatures = torch.tensor([request.temperature for request in requests])
    tidiness = _Tidiness(blip) if sampling.tidy else None
    active, past = list(range(len(rows))), None
    for length in range(min(len(row.ids) for row in rows), sampling.max_length):
        ids = torch.tensor([rows[i].ids[length - 1 if past else 0 : length] for i in active], device=blip.model.device)
        hidden, past = blip.decode(ids, encoded, views[active], past)
        log_p = blip.logits(hidden[:, -1]).log_softmax(-1).cpu()
        if length < sampling.min_length:
            log_p[:, blip.end] = -torch.inf
        if tidiness:
            for scores, i in zip(log_p, active, strict=True):
                scores[tidiness.ruled_out(rows[i].written)] = -torch.inf
        u = torch.rand(len(active), generator=generator)
        tokens = draw(log_p, temperatures[active], u, top_k=sampling.top_k, top_p=sampling.top_p).tolist()
        for scores, i, token in zip(log_p, active, tokens, strict=True):
            if length == len(rows[i].ids):  # otherwise the row is still reading a longer prompt
                rows[i].ids.append(token)
                rows[i].log_p.append(scores[token].item())
        going = [place for place, i in enumerate(active) if rows[i].ids[length] != blip.end]
        if not going:
            break
        if len(going) < len(active):
            active, past = [active[place] for place in going], [(k[going], v[going]) for k, v in past]
    return rows


class _Tidiness:
    def __init__(self, blip: Blip) -> None:
        self._end = blip.end
        self._never = [i for word in (_NON_WORD_START, "[UNK]") if (i := blip.tokenizer.token_to_id(word)) is not None]
        self._no_ending = set(blip.token_ids(_NO_ENDING))

    def ruled_out(self, written: list[int]) -> list[int]:
        """The tokens that may not come next: among them the last again, and any that would repeat three in a row."""
        repeats = [written[i + 2] for i in range(len(written) - 2) if written[i : i + 2] == written[-2:]]
        unfinished = not written or written[-1] in self._no_ending
        return [*self._never, *written[-1:], *repeats, *[self._end] * unfinished]


def is_well_formed(written: Written) -> bool:
    """What `tidy` cannot see to, token by token: a caption cut off, or one with stray marks or pieces of words."""
    plain_words = re.fullmatch(r"\w+(?:(?:[-'./:]|,? )\w+)*", written.text)
    return bool(written.finished and plain_words and written.text.split()[-1] not in _NO_ENDING.split())
