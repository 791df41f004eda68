"""Proposing and judging beside a plain loop over Algorithm 1, and how a round's time and memory grow."""

import argparse
import cProfile
import pstats
import resource
import sys
import time
from collections.abc import Callable
from itertools import islice, permutations
from pathlib import Path
from typing import Any

import torch

from polycaption.core import Game
from polycaption.core._device import seeded
from polycaption.core._photos import find_photos
from polycaption.core.mhcg._acceptance import judge
from polycaption.core.mhcg._settings import Proposing
from polycaption.core.mhcg._speaking import Solo, sample
from polycaption.core.mhcg._text_tower import embed_captions

PARTS = {"_read": "the language model", "embed_captions": "the text tower", "draw": "drawing", "_nudged": "the lexicon"}


class Uncached(Solo):
    """Reads the whole caption again for each token, as ClipCap's generator does."""

    def begin(self, z: torch.Tensor) -> torch.Tensor:
        self._inputs = self.decoder.mapper(z)
        return self._again()

    def after(self, lanes: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        token = self.decoder.language.read[self.decoder.vocabulary[columns]]
        self._inputs = torch.cat([self._inputs, token[:, None]], 1)
        return self._again()

    def _again(self) -> torch.Tensor:
        hidden = self.decoder.model(inputs_embeds=self._inputs, use_cache=False).last_hidden_state[:, -1]
        return (hidden @ self._words.T).log_softmax(-1)


def started(photos: list[Path]) -> Game:
    """With its photos encoded and its first captions made, which both sides get for nothing."""
    game = Game(photos)
    next(game.events())
    return game


def ours(game: Game) -> None:
    list(islice(game.events(), 2 * len(Proposing().temperatures) * len(game._images)))


@torch.no_grad()
def plain(game: Game) -> None:
    """Lines 8 to 23, a judgement at a time, with the same models."""
    settings, generator = game._settings.proposing.model_copy(update={"recall": 0}), seeded(0)
    for speaker, listener in permutations(game._now.agents.values(), 2):
        voice = speaker.voice(settings, Uncached(speaker.networks.decoder))
        for photo, held in enumerate(game._now.held[listener.name]):
            for temperature in settings.temperatures:
                u = torch.rand(1, speaker.architecture.longest + 1, generator=generator)
                (proposal,) = sample(voice, game._z[speaker.name][[photo]], [temperature], u[:, 1:], settings)
                beliefs = listener.networks.text_encoder(
                    torch.cat([embed_captions(listener.architecture.text_backbone, [c]) for c in (proposal, held)])
                )
                new, old = beliefs.log_density(game._z[listener.name][photo]).tolist()
                held = proposal if judge(new, old, float(u[0, 0]))[1] else held


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def main(folder: Path, count: int, large: int) -> None:
    photos = find_photos([folder])
    game, profile = started(photos[:count]), cProfile.Profile()
    slow, fast = seconds(plain, game), seconds(ours, game)
    print(f"{count} photos: plain {slow:.1f} s, ours {fast:.1f} s, plain / ours {slow / fast:.1f}")
    print(f"both agents learning: {seconds(game.play_round):.1f} s", flush=True)

    profile.runcall(ours, game)
    stats: Any = pstats.Stats(profile)
    spent = {name: row[3] for (file, _, name), row in stats.stats.items() if name in PARTS and "core" in file}
    print(", ".join(f"{PARTS[name]} {time / stats.total_tt:.0%}" for name, time in spent.items()), flush=True)

    if large:
        many = seconds(ours, started(photos[:large]))
        print(f"{large} photos: {many:.1f} s, {many / large / (fast / count):.2f} of the time a photo")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"peak memory: {peak / 1e9:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="IMAGES")
    parser.add_argument("--count", type=int, default=100, help="photos for the comparison (default: %(default)s)")
    parser.add_argument("--large", type=int, default=1000, help="photos of the large game (default: %(default)s)")
    main(**vars(parser.parse_args()))
