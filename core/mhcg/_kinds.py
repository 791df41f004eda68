"""Kinds of words, such as things and actions, found from an agent's own captions and no list or tagger."""

from collections import Counter
from collections.abc import Sequence

import torch
from sklearn.cluster import KMeans
from torch.nn.functional import normalize, one_hot

from polycaption.core.mhcg._decoder import TextDecoder

_KINDS = 4
_RIDGE = 3.0
_RARE, _EDGE = 0, 1  # a word's neighbours, besides the common words


def kinds_of(captions: Sequence[str], own: int, decoder: TextDecoder, free: torch.Tensor) -> torch.Tensor:
    """(vocabulary, kinds): 1 where a `free` token is of the kind, which is that of the commonest word that it begins.

    Words are of a kind if the same common words stand beside them. Only the first `own` captions can be trusted for
    that, so it is predicted from the language model's embeddings, which places a word from a game too.
    """
    free, column = free.cpu(), {token: place for place, token in enumerate(decoder.vocabulary.tolist())}
    uses = Counter(word for caption in captions for word in caption.split())
    spellings = {word: decoder.token_ids(word) for word in uses}
    columns = {word: [column[t] for t in ids] for word, ids in spellings.items() if ids and column.keys() >= set(ids)}
    common = [word for word, places in columns.items() if len(places) == 1 and not free[places[0]]]
    words = [word for word in columns if word not in common]
    neighbours = _neighbours(captions[:own], words, common)
    kinds = torch.full((len(free),), _KINDS)  # for the tokens that begin no word
    if neighbours.any() and free.any():
        tokens = decoder.language.say[decoder.vocabulary].float().cpu()
        embeddings = normalize(tokens[[columns[word][-1] for word in words]] - tokens[free].mean(0))
        places = _expected(neighbours, embeddings)
        k_means = KMeans(min(_KINDS, len(places.round(decimals=3).unique(dim=0))), n_init=10, random_state=0)
        labels = k_means.fit_predict(places.numpy(), sample_weight=[uses[word] ** 0.5 for word in words]).tolist()
        for word, label in sorted(zip(words, labels, strict=True), key=lambda pair: uses[pair[0]]):
            kinds[columns[word][0]] = label
    return (one_hot(kinds) * free[:, None]).float().to(decoder.vocabulary.device)


def _neighbours(captions: Sequence[str], words: list[str], common: list[str]) -> torch.Tensor:
    """(words, 2, neighbours): how often each stands before the word, and after it."""
    row = {word: place for place, word in enumerate(words)}
    symbol = {word: place for place, word in enumerate(["", *common], _EDGE)}
    counts = torch.zeros(len(words), 2, len(symbol) + 1)
    for caption in captions:
        padded = ["", *caption.split(), ""]
        for before, word, after in zip(padded, padded[1:], padded[2:], strict=False):
            if word in row:
                counts[row[word], [0, 1], [symbol.get(before, _RARE), symbol.get(after, _RARE)]] += 1
    return counts


def _expected(neighbours: torch.Tensor, embeddings: torch.Tensor) -> torch.Tensor:
    """Ridge regression from a word's embedding to how its neighbours differ from the usual ones, of unit length."""
    seen = neighbours[:, 0].sum(1, keepdim=True)
    shares, weights = (neighbours.flatten(1) / seen.clamp(min=1)).sqrt(), seen.sqrt()
    usual, weighted = (shares * weights).sum(0) / weights.sum(), (embeddings * weights).T
    scatter = weighted @ embeddings + _RIDGE * torch.eye(embeddings.shape[1])
    return normalize(embeddings @ torch.linalg.solve(scatter, weighted @ (shares - usual)))
