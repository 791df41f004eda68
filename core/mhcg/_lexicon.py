"""The words that an agent uses, and a nudge towards those that fit the photo.

A decoder needs dozens of examples to tie a new word to what it sees. The text tower knows the tie already, so one
accepted caption is enough to put a word to use. The photos that a word was said of then sharpen the tie.
"""

import string
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import torch
from torch.nn.functional import normalize

from polycaption.core._hub import model_source
from polycaption.core._siglip_nouns import prompt
from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._names import Names, unseen
from polycaption.core.mhcg._settings import Proposing
from polycaption.core.mhcg._speaking import Voice
from polycaption.core.mhcg._text_tower import embed_captions

_COMMON = 0.04  # a token in this share of the captions is grammar, or as good as: "a", "on", "standing"
# A word is favoured once its fit is so many standard deviations above the others'. A caption has room for one or two
# things, and a word that was hardly heard is often a slip of sampling, so it must fit better to take that room.
_BAR, _NEW_BAR = 1.25, 2.25
_FAMILIAR = 3  # a word is new until it is in so many of the captions from games, however many regions it names
_LONGEST_ENDING = 2  # letters: "s" and "er" can stand after a space too, but are no words
_RIDGE = 1.2  # a photo, on latents of unit variance
_TINY = 1e-30  # the probability of a kind without tokens


@dataclass(frozen=True)
class Lexicon:
    words: tuple[str, ...]
    embeddings: torch.Tensor
    """(words, dim): by the text tower, less their mean, of unit length."""
    sightings: torch.Tensor
    """(words, dim): the way in which the photos that a word was said of differ from the others, of unit length."""
    centre: torch.Tensor
    """(dim,): of the remembered latents."""
    bars: torch.Tensor
    """(words,)."""
    columns: torch.Tensor
    """(2, words): each word's first token in the vocabulary, and its second or 0."""
    free: torch.Tensor
    """(vocabulary,): the tokens that are not common."""

    def fitter(self, grounding: float) -> Callable[[torch.Tensor], torch.Tensor]:
        """From latents (..., dim) to how well each word fits them, in standard deviations above the words' mean."""
        meanings = normalize(self.embeddings + grounding * self.sightings)
        return lambda z: _standardised((z - self.centre) @ meanings.T)

    def reshared(self, scores: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
        """Log-probabilities (lanes, vocabulary), with what the free tokens have in all shared out anew by `logits`."""
        had, shares = (each.masked_fill(~self.free, -torch.inf) for each in (scores, logits))
        return torch.where(self.free, shares.log_softmax(1) + had.logsumexp(1, keepdim=True), scores)


def lexicon_of(
    latents: torch.Tensor,
    captions: Sequence[str],
    own: int,
    decoder: TextDecoder,
    tower: str,
    names: Names | None = None,
) -> Lexicon:
    """Of all that an agent remembers. The first `own` captions are from before any game."""
    names = names or unseen([], latents.shape[1])
    heard = Counter(word for caption in captions[own:] for word in _words([caption]))
    familiar = _words(captions[:own]) | {word for word, times in heard.items() if times >= _FAMILIAR}
    column = {token: place for place, token in enumerate(decoder.vocabulary.tolist())}
    spellings = {word: decoder.token_ids(word) for word in sorted(_words(captions).union(names.words))}
    spellings = {word: tokens for word, tokens in spellings.items() if tokens and column.keys() >= set(tokens)}
    columns = _columns(list(spellings.values()), column, decoder)
    uses = Counter(token for caption in captions for token in set(decoder.token_ids(caption)))
    embeddings = _embedded(tower, tuple(spellings), model_source()) if spellings else latents[:0]
    parts = (
        normalize(embeddings - embeddings.mean(0)),
        _sightings(latents.cpu(), captions, list(spellings), names),
        latents.mean(0),
        torch.tensor([_BAR if word in familiar else _NEW_BAR for word in spellings]),
        torch.tensor(columns).view(-1, 2).T,
        torch.tensor([bool(place) and uses[token] < _COMMON * len(captions) for token, place in column.items()]),
    )
    return Lexicon(tuple(spellings), *(part.to(decoder.vocabulary.device) for part in parts))


def _columns(spellings: list[list[int]], column: dict[int, int], decoder: TextDecoder) -> list[list[int]]:
    """A token that is a word in itself is not pushed on to an ending: "cat" to "cat's". It is pushed on to the second
    half of a compound, which would otherwise lose to the same word after a space: "snowboard" to "snow board"."""
    whole = {tokens[0] for tokens in spellings if len(tokens) == 1}

    def is_word(token: int) -> bool:
        text = decoder.text_of([token])
        spaced = decoder.token_ids(text)
        return len(text) > _LONGEST_ENDING and text.isalpha() and len(spaced) == 1 and spaced[0] in column

    return [
        [column[first], column[rest[0]] if rest and (first not in whole or is_word(rest[0])) else 0]
        for first, *rest in spellings
    ]


def _words(captions: Sequence[str]) -> set[str]:
    return {word.strip(string.punctuation) for caption in captions for word in caption.split()} - {""}


def _sightings(latents: torch.Tensor, captions: Sequence[str], words: list[str], names: Names) -> torch.Tensor:
    """Ridge regression from a latent to whether its caption has the word. A named region counts as a photo."""
    place, said = {word: i for i, word in enumerate(words)}, torch.zeros(len(captions), len(words))
    for row, caption in zip(said, captions, strict=True):
        row[[place[word] for word in _words([caption]) if word in place]] = 1
    x, totals = latents - latents.mean(0), names.totals.cpu()
    ridge = _RIDGE * (len(x) + sum(names.counts.values()))
    scatter = x.T @ x + totals.T @ names.looks.cpu() + ridge * torch.eye(x.shape[1])
    together = x.T @ (said - said.mean(0))
    for word, total in zip(names.words, totals, strict=True):
        if word in place:
            together[:, place[word]] += total
    return normalize(torch.linalg.solve(scatter, together).T, eps=1e-6)


@lru_cache(maxsize=8)
def _embedded(tower: str, words: tuple[str, ...], source: object) -> torch.Tensor:
    return embed_captions(tower, list(map(prompt, words)))


class Glimpsed(NamedTuple):
    """Some photos' latents (photos, dim), and those of their parts (photos, glimpses, dim)."""

    latents: torch.Tensor
    glimpses: torch.Tensor

    def of(self, z: torch.Tensor) -> torch.Tensor:
        """The glimpses of each of `z`, which are among the latents, in any order."""
        return self.glimpses[(z[:, None] == self.latents).all(2).int().argmax(1)]


def _standardised(fit: torch.Tensor) -> torch.Tensor:
    return (fit - fit.mean(-1, keepdim=True)) / fit.std(-1, keepdim=True).clamp(min=1e-6)


class Guided:
    """A voice that prefers the words which fit its latent, by `guidance` nats for each standard deviation.

    Common tokens keep their odds: the voice still decides when to name a thing, and is only told which. But it is
    slower to end while a word that fits is unsaid.
    Once a word is said, it and its like lose their bonus, or a caption would list synonyms.
    With `kinds` (vocabulary, kinds), a word gains only from others of its kind, so no noun takes a verb's place.
    With photos that were `glimpsed`, a word also gains by fitting one part of its photo, as small things do.
    """

    def __init__(
        self,
        voice: Voice,
        lexicon: Lexicon,
        settings: Proposing,
        kinds: torch.Tensor | None = None,
        glimpsed: Glimpsed | None = None,
    ) -> None:
        if settings.restraint:
            settings = settings.model_copy(update={"guidance": settings.guidance / 2, "persistence": 0})
        self.decoder, self._kinds, self._glimpsed = voice.decoder, kinds, glimpsed
        self._voice, self._lexicon, self._settings = voice, lexicon, settings
        self._fit = lexicon.fitter(settings.grounding)
        self._bonus = torch.empty(0)

    def begin(self, z: torch.Tensor) -> torch.Tensor:
        self._bonus = self.bonus(z)
        return self._nudged(self._voice.begin(z), torch.zeros_like(self._bonus))

    def bonus(self, z: torch.Tensor) -> torch.Tensor:
        """(latents, words), in nats."""
        own = z[:, : len(self._lexicon.centre)]  # of several agents' latents side by side, the first
        fit = self._fit(own)
        if self._glimpsed:
            fit = _standardised(fit.lerp(self._fit(self._glimpsed.of(own)).amax(1), self._settings.glimpses))
        return self._settings.guidance * (fit - self._lexicon.bars).clamp(min=0)

    def after(self, lanes: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        (first, second), embeddings = self._lexicon.columns, self._lexicon.embeddings
        bonus, begun = self._bonus[lanes], first == columns[:, None]
        spent, word = (bonus * begun).max(1)
        likeness = (embeddings[word] @ embeddings.T).clamp(0, 1) * (spent[:, None] > 0)
        self._bonus = bonus * (1 - likeness) * ~begun
        return self._nudged(self._voice.after(lanes, columns), bonus * (begun & (second > 0)))

    def _nudged(self, scores: torch.Tensor, going_on: torch.Tensor) -> torch.Tensor:
        """`going_on` is the bonus of the words whose first token has just been written."""
        free = self._lexicon.free
        beginning, finishing = (
            torch.zeros_like(scores).scatter_reduce(1, columns.expand(len(scores), -1), bonus, "amax")
            for columns, bonus in zip(self._lexicon.columns, (self._bonus, going_on), strict=True)
        )
        extra = beginning + finishing
        if self._kinds is not None:
            after, before = (((s.exp() @ self._kinds) + _TINY).log() for s in (scores + beginning, scores))
            extra -= (after - before) @ self._kinds.T
        scores = self._lexicon.reshared(scores, scores + extra)
        scores[:, 0] -= self._settings.persistence * (self._bonus * free[self._lexicon.columns[0]]).amax(1)
        return scores.log_softmax(1)
