"""Beam search for the caption that reads best while it has the words which fit the photo.

A sampler puts such a word in the first gap that comes: "a train boy is standing". A search can wait for a better one.
It looks ahead to the words still unsaid, after NeuroLogic A*esque decoding (Lu et al., 2022).
"""

from typing import NamedTuple, Self

import torch

from polycaption.core.mhcg._lexicon import Lexicon
from polycaption.core.mhcg._speaking import Voice

LONGEST = 30
"""The most tokens in the captions of an agent that should search. Captions of several sentences would be cut to
half their length, and a script that is spelled byte by byte would repeat its commonest words."""
_BEAMS = 4  # for each photo, and as many captions are found
_BRANCHES = 6  # next tokens that each beam tries
_WISHES = 32  # the most words of a photo that have a bonus
_KEEN = 0.85  # the share of a word's bonus that counts here, where a caption can grow to earn it
# A beam is ranked as if it had earned this share of its best unsaid words' bonus. Less says more, in worse English.
_HOPE, _AHEAD = 0.7, 2
_TRUST = 0.6  # the power on the voice's odds between rare tokens, where the lexicon knows better
_FREE = 0.6  # nats of each token's cost that are waived, or the shortest caption would win
_AGAIN = 4.0  # nats that a rare token costs when it comes a second time
_SLACK = 1.0  # a beam ends when it is so many nats behind a finished caption


class Found(NamedTuple):
    worth: float
    """In nats: the voice's log-probability, with the bonus of the words that it has."""
    text: str


class _Wishes(NamedTuple):
    """For each photo, the words that have a bonus. All are (photos, words, ...)."""

    bonus: torch.Tensor
    first: torch.Tensor
    second: torch.Tensor
    left: torch.Tensor
    """(photos, words, words): the share of each word's bonus that is left once another is said. Synonyms have none."""

    @classmethod
    def of(cls, lexicon: Lexicon, bonus: torch.Tensor) -> Self:
        bonus, words = (_KEEN * bonus * lexicon.free[lexicon.columns[0]]).topk(min(_WISHES, bonus.shape[1]))
        (first, second), embeddings = lexicon.columns[:, words], lexicon.embeddings[words]
        left = (1 - (embeddings @ embeddings.mT).clamp(0, 1)) * (first[:, :, None] != first[:, None])
        return cls(bonus, first, second, left)


class _Beams(NamedTuple):
    """Captions under way, in the order of their photos."""

    photos: torch.Tensor
    columns: torch.Tensor
    """(beams, tokens)."""
    worth: torch.Tensor
    unsaid: torch.Tensor
    """(beams, words): the bonus that each word can still earn."""
    owed: torch.Tensor
    """(beams, words): what a word of two tokens was paid at its first. It is taken back unless the second follows."""

    def only(self, rows: torch.Tensor) -> Self:
        return type(self)(*(part[rows] for part in self))


@torch.no_grad()
def search(voice: Voice, z: torch.Tensor, lexicon: Lexicon, bonus: torch.Tensor) -> list[list[Found]]:
    """A few captions of each latent, the best first. `bonus` (latents, words) is in nats."""
    wishes, decoder = _Wishes.of(lexicon, bonus), voice.decoder
    photos, nothing = torch.arange(len(z), device=z.device), torch.zeros_like(wishes.bonus)
    beams = _Beams(photos, photos.new_empty(len(z), 0), nothing[:, 0], wishes.bonus, nothing)
    ended: list[list[tuple[float, list[int]]]] = [[] for _ in z]
    best, scores = torch.full_like(beams.worth, -torch.inf), voice.begin(z)
    while True:
        worth, earned = _with_each_token(beams, wishes, _weighed(scores, beams.columns, lexicon))
        if length := beams.columns.shape[1]:  # no empty captions
            ends = worth[:, 0] if length < decoder.longest else beams.worth
            best = best.scatter_reduce(0, beams.photos, ends, "amax")
            tokens = decoder.vocabulary[beams.columns].tolist()
            for photo, value, ids in zip(beams.photos.tolist(), ends.tolist(), tokens, strict=True):
                ended[photo].append((value, ids))
        columns = 1 + (worth - _HOPE * earned)[:, 1:].topk(min(_BRANCHES, worth.shape[1] - 1)).indices
        grown = _grown(beams, wishes, columns, worth.gather(1, columns))
        kept = _most_promising(grown, wishes, best)
        if not len(kept) or length == decoder.longest:
            break
        beams = grown.only(kept)
        scores = voice.after(kept // columns.shape[1], beams.columns[:, -1])
    return [[Found(value, decoder.text_of(ids)) for value, ids in sorted(own, reverse=True)[:_BEAMS]] for own in ended]


def _weighed(scores: torch.Tensor, written: torch.Tensor, lexicon: Lexicon) -> torch.Tensor:
    scores = lexicon.reshared(scores, _TRUST * scores)
    return (scores + _FREE).clamp(max=0) - torch.zeros_like(scores).scatter(1, written, _AGAIN) * lexicon.free


def _with_each_token(beams: _Beams, wishes: _Wishes, scores: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Each beam's worth (beams, vocabulary) with one more token, and the part of it which that token earns."""
    earned, repaid = (
        torch.zeros_like(scores).scatter_reduce(1, columns[beams.photos], bonus, "amax")
        for columns, bonus in ((wishes.first, beams.unsaid), (wishes.second, beams.owed))
    )
    return (beams.worth - beams.owed.amax(1))[:, None] + repaid + scores + earned, earned


def _grown(beams: _Beams, wishes: _Wishes, columns: torch.Tensor, worth: torch.Tensor) -> _Beams:
    """Each beam with each of its `columns` (beams, branches)."""
    old, added = _Beams(*(part.repeat_interleave(columns.shape[1], 0) for part in beams)), columns.reshape(-1, 1)
    begun, in_two = old.unsaid * (wishes.first[old.photos] == added), wishes.second[old.photos] > 0
    paid, word = begun.max(1)
    unsaid = torch.where(paid[:, None] > 0, old.unsaid * wishes.left[old.photos, word], old.unsaid)
    owed = (begun * in_two - (begun * ~in_two).amax(1, keepdim=True)).clamp(min=0)
    return _Beams(old.photos, torch.cat([old.columns, added], 1), worth.flatten(), unsaid, owed)


def _most_promising(beams: _Beams, wishes: _Wishes, best: torch.Tensor) -> torch.Tensor:
    """The rows to go on with. `best` is the worth of each photo's best finished caption."""
    promise, unsaid = beams.worth, beams.unsaid
    for _ in range(_AHEAD):
        bonus, word = unsaid.max(1)
        promise, unsaid = promise + _HOPE * bonus, unsaid * wishes.left[beams.photos, word]
    rows = promise.argsort(descending=True, stable=True)
    photos, by_photo = beams.photos[rows].sort(stable=True)
    rows, rank = rows[by_photo], torch.arange(len(rows), device=rows.device) - torch.searchsorted(photos, photos)
    return rows[(rank < _BEAMS) & (promise[rows] > best[photos] - _SLACK)]
