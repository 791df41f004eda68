"""The end of a game: agents point at regions of its photos and name them, and the others judge each name.

A caption has room for one or two things, so a game's captions use a third of the words that its agents know, and
hardly any for small things. A name is a caption of one word, and needs no decoder.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch

from polycaption.core._backbone import embed_closely
from polycaption.core._device import seeded
from polycaption.core._hub import copy_sharing_frozen
from polycaption.core._photos import Photo
from polycaption.core._progress import track
from polycaption.core._siglip_nouns import prompt
from polycaption.core.mhcg._acceptance import judge
from polycaption.core.mhcg._agent import Agent
from polycaption.core.mhcg._names import Names, names_of, unseen
from polycaption.core.mhcg._settings import GameSettings

_MOST_PHOTOS = 1000  # their glimpses take 75 MB
_EXAMPLES = 10  # regions for a word, each of another photo
_CANDIDATES = 3  # a region is pointed at for one of the words that fit it best
# A word must fit its region by so many standard deviations, after losing this share of its fit to the whole photo.
_BAR, _OF_THE_WHOLE = 4.0, 0.4
_SHORTEST = 3  # letters of a token that is taken for a word
_CHUNK = 64

Region = tuple[int, int]
"""A photo and one of its glimpses."""


class Sight(NamedTuple):
    """A backbone's embeddings of the photos (photos, dim) and of their glimpses (photos, count, dim)."""

    wholes: torch.Tensor
    glimpses: torch.Tensor

    def of(self, regions: Sequence[Region]) -> torch.Tensor:
        return torch.stack([self.glimpses[region] for region in regions]).float()


class _View(NamedTuple):
    """What one agent makes of the photos."""

    pointed: dict[Region, str]
    best: list[list[str]]
    """The word that fits each glimpse of each photo best."""


def sight_of(agent: Agent, photos: Sequence[Photo]) -> Sight:
    """Of at most `_MOST_PHOTOS`, evenly spaced."""
    count = min(len(photos), _MOST_PHOTOS)
    chunks = embed_closely(agent.architecture.image_backbone, [photos[i * len(photos) // count] for i in range(count)])
    wholes, glimpses = zip(*((whole, parts.half()) for whole, parts in chunks), strict=True)
    return Sight(torch.cat(wholes), torch.cat(glimpses))


@torch.no_grad()
def after_pointing(
    agents: Mapping[str, Agent], sights: Mapping[str, Sight], settings: GameSettings
) -> dict[str, Agent]:
    """The agents with the names that they then hold. Two take part only if they cut a photo into the same regions."""
    cut = {name: sights[name].glimpses.shape[1] for name, agent in agents.items() if len(agent.lexicon.words) > 1}
    partners = {name: [other for other in cut if other != name and cut[other] == cut[name] > 1] for name in cut}
    taking_part = [name for name in cut if partners[name]]
    views = {name: _view(agents[name], sights[name], settings) for name in track("Pointing", taking_part)}
    after, generator = dict(agents), seeded(settings.seed)
    for name, view in views.items():
        # With a store of its own, since an embedding from another batch could change a verdict if the game goes on.
        listener, held = dataclasses.replace(agents[name], encoded={}), dict(view.pointed)
        for offered in filter(None, (views[partner].pointed for partner in partners[name])):
            current = [held.get((photo, glimpse), view.best[photo][glimpse]) for photo, glimpse in offered]
            z = listener.latents(sights[name].of(list(offered)))
            judged = _judged(listener, z, list(offered.values()), current, settings, generator)
            held.update(zip(offered, judged, strict=True))
        if held:
            record = {"step": "pointing", "with": partners[name], "regions": len(held)}
            names = names_of(list(held.values()), listener.latents(sights[name].of(list(held))))
            after[name] = _taught(dataclasses.replace(listener, history=(*listener.history, record)), names)
    return after


def _view(agent: Agent, sight: Sight, settings: GameSettings) -> _View:
    lexicon = _taught(agent, unseen(_unused_words(agent), agent.architecture.dim)).lexicon
    fit, common = lexicon.fitter(settings.proposing.grounding), ~lexicon.free[lexicon.columns[0]]
    gains, words = [], []
    for wholes, glimpses in zip(sight.wholes.split(_CHUNK), sight.glimpses.split(_CHUNK), strict=True):
        of_the_parts = fit(agent.latents(glimpses.float())).masked_fill(common, -torch.inf)
        fits, best = of_the_parts.topk(min(_CANDIDATES, len(lexicon.words)))
        of_the_whole = fit(agent.latents(wholes)).clamp(min=0).gather(1, best.flatten(1)).view_as(fits)
        gains.append((fits - _OF_THE_WHOLE * of_the_whole).cpu())
        words.append(best.cpu())
    candidates = torch.cat(words)
    pointed = {region: lexicon.words[word] for region, word in _chosen(torch.cat(gains), candidates).items()}
    return _View(pointed, [[lexicon.words[word] for word in photo] for photo in candidates[..., 0].tolist()])


def _unused_words(agent: Agent) -> list[str]:
    """The words of one token that its decoder was taught, and that begin no word which it remembers."""
    decoder, begun = agent.networks.decoder, set(agent.lexicon.columns[0].tolist())
    texts = {token: decoder.text_of([token]) for i, token in enumerate(decoder.vocabulary.tolist()) if i not in begun}
    words = {token: text for token, text in texts.items() if len(text) >= _SHORTEST and text.isalpha()}
    return [word for token, word in words.items() if decoder.token_ids(word) == [token]]


def _chosen(gains: torch.Tensor, words: torch.Tensor) -> dict[Region, int]:
    """Of the candidate `words` (photos, glimpses, candidates), the best first, until each word has its examples."""
    good = gains >= _BAR
    order = gains[good].argsort(descending=True, stable=True)
    chosen: dict[Region, int] = {}
    shown: defaultdict[int, set[int]] = defaultdict(set)
    for (photo, glimpse, _), word in zip(good.nonzero()[order].tolist(), words[good][order].tolist(), strict=True):
        if (photo, glimpse) not in chosen and photo not in shown[word] and len(shown[word]) < _EXAMPLES:
            chosen[photo, glimpse] = word
            shown[word].add(photo)
    return chosen


def _judged(
    listener: Agent,
    z: torch.Tensor,
    proposals: list[str],
    current: list[str],
    settings: GameSettings,
    generator: torch.Generator,
) -> list[str]:
    """Equation 3, as for any caption: the name that the listener holds of each latent afterwards."""
    new, old = (listener.score(z, list(map(prompt, words))) for words in (proposals, current))
    draws = torch.rand(len(z), dtype=torch.float64, generator=generator).tolist()
    verdicts = (judge(*each, settings.temperature, settings.rule)[1] for each in zip(new, old, draws, strict=True))
    return [word if accepted else own for word, own, accepted in zip(proposals, current, verdicts, strict=True)]


def _taught(agent: Agent, names: Names) -> Agent:
    networks = copy_sharing_frozen(agent.networks)
    networks.decoder.add_words(names.words)
    return dataclasses.replace(agent, networks=networks, names=names.joined(agent.names))
