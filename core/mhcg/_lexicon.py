"""The words that an agent uses, and a nudge towards those that fit the photo.

A decoder needs dozens of examples to tie a new word to what it sees. The text tower knows the tie already, so one
accepted caption is enough to put a word to use.
"""

import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch.nn.functional import normalize

from polycaption.core._hub import model_source
from polycaption.core.mhcg._decoder import TextDecoder
from polycaption.core.mhcg._speaking import Voice
from polycaption.core.mhcg._text_tower import embed_captions

_COMMON = 0.04  # a token in this share of the captions is grammar, or as good as: "a", "on", "standing"
# A word is favoured once its fit is so many standard deviations above the others'. A caption has room for one or two
# things, so with one bar for all, new words would crowd out the agent's own.
_OWN_BAR, _HEARD_BAR = 1.5, 2.5


@dataclass(frozen=True)
class Lexicon:
    embeddings: torch.Tensor
    """(words, dim)."""
    bars: torch.Tensor
    """(words,)."""
    columns: torch.Tensor
    """(2, words): each word's first token in the vocabulary, and its second or 0."""
    free: torch.Tensor
    """(vocabulary,): the tokens that are not common."""


def lexicon_of(own: Sequence[str], heard: Sequence[str], decoder: TextDecoder, tower: str) -> Lexicon:
    """Of the captions that an agent had before any game, and of those that it holds from games."""
    captions, native = [*own, *heard], _words(own)
    column = {token: place for place, token in enumerate(decoder.vocabulary.tolist())}
    spellings = {word: decoder.token_ids(word) for word in sorted(_words(captions))}
    spellings = {word: tokens for word, tokens in spellings.items() if tokens and column.keys() >= set(tokens)}
    # A token that is a word in itself is not pushed on to a longer one: "cat" to "cat's".
    whole = {tokens[0] for tokens in spellings.values() if len(tokens) == 1}
    columns = [[column[first], 0 if first in whole else column[rest[0]]] for first, *rest in spellings.values()]
    uses = Counter(token for caption in captions for token in set(decoder.token_ids(caption)))
    parts = (
        _embedded(tower, tuple(spellings), model_source()) if spellings else torch.empty(0),
        torch.tensor([_OWN_BAR if word in native else _HEARD_BAR for word in spellings]),
        torch.tensor(columns).view(-1, 2).T,
        torch.tensor([bool(place) and uses[token] < _COMMON * len(captions) for token, place in column.items()]),
    )
    return Lexicon(*(part.to(decoder.vocabulary.device) for part in parts))


def _words(captions: Sequence[str]) -> set[str]:
    return {word.strip(string.punctuation) for caption in captions for word in caption.split()} - {""}


@lru_cache(maxsize=8)
def _embedded(tower: str, words: tuple[str, ...], source: object) -> torch.Tensor:
    return embed_captions(tower, [f"a photo of a {word}" for word in words])


class Guided:
    """A voice that prefers the words which fit its latent, by `strength` nats for each standard deviation.

    Common tokens keep their probability: the voice still decides when to name a thing, and is only told which.
    Once a word is said, it and its like lose their bonus, or a caption would list synonyms.
    """

    def __init__(self, voice: Voice, lexicon: Lexicon, strength: float) -> None:
        self.decoder = voice.decoder
        self._voice, self._lexicon, self._strength = voice, lexicon, strength
        self._apart = normalize(lexicon.embeddings - lexicon.embeddings.mean(0))
        self._bonus = torch.empty(0)

    def begin(self, z: torch.Tensor) -> torch.Tensor:
        embeddings = self._lexicon.embeddings
        fit = z[:, : embeddings.shape[1]] @ embeddings.T  # of several agents' latents side by side, the first
        fit = (fit - fit.mean(1, keepdim=True)) / fit.std(1, keepdim=True).clamp(min=1e-6)
        self._bonus = self._strength * (fit - self._lexicon.bars).clamp(min=0)
        return self._nudged(self._voice.begin(z), torch.zeros_like(fit))

    def after(self, lanes: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        first, second = self._lexicon.columns
        bonus, begun = self._bonus[lanes], first == columns[:, None]
        spent, word = (bonus * begun).max(1)
        likeness = (self._apart[word] @ self._apart.T).clamp(0, 1) * (spent[:, None] > 0)
        self._bonus = bonus * (1 - likeness) * ~begun
        return self._nudged(self._voice.after(lanes, columns), bonus * (begun & (second > 0)))

    def _nudged(self, scores: torch.Tensor, going_on: torch.Tensor) -> torch.Tensor:
        """`going_on` is the bonus of the words whose first token has just been written."""
        free = self._lexicon.free
        extra = sum(
            torch.zeros_like(scores).scatter_reduce(1, columns.expand(len(scores), -1), bonus, "amax")
            for columns, bonus in zip(self._lexicon.columns, (self._bonus, going_on), strict=True)
        )
        rare = scores.masked_fill(~free, -torch.inf)
        return torch.where(free, (rare + extra).log_softmax(1) + rare.logsumexp(1, keepdim=True), scores)


def guided(voice: Voice, lexicon: Lexicon, strength: float) -> Voice:
    return Guided(voice, lexicon, strength) if strength and len(lexicon.embeddings) > 1 else voice
