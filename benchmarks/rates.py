"""How fast a device does the four kinds of work that large experiments consist of."""

import argparse
import os
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import torch

from polycaption.cli._inputs import Inputs
from polycaption.core import Game
from polycaption.core._device import device
from polycaption.core._progress import reporting
from polycaption.core.mhcg._pretrain import pretrain

_PHOTOS = 192  # with fewer, an agent learns for more than an epoch


class Stopwatch:
    """Adds up the time between a task's reports, apart from its first step, which warms up."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[int, float]] = {}
        self._totals: dict[str, int] = {}
        self._steps, self._seconds = defaultdict[str, int](int), defaultdict[str, float](float)

    def __call__(self, task: str, done: int, total: int) -> None:
        now, (before, then) = time.perf_counter(), self._last.get(task, (0, 0.0))
        if 0 < before <= done:
            self._steps[task] += done - before
            self._seconds[task] += now - then
        self._last[task], self._totals[task] = (done, now), total

    def seconds(self, name: str) -> float:
        """That the tasks with this in their name would take, once each and warm."""
        return sum(spent / self._steps[t] * self._totals[t] for t, spent in self._seconds.items() if name in t)


def main(images: Path, captions: Path) -> None:
    captioned = Inputs().captioned(images, captions, limit=_PHOTOS)
    count, sentences = len(captioned), sum(map(len, captioned.values()))
    with reporting(watch := Stopwatch()):
        pretrain("timed", captioned, epochs=1)
    print(f"on {device()}, with {torch.get_num_threads()} threads")
    print(f"encoding: {count / watch.seconds('Encoding photos'):.1f} photos a second")
    print(f"pretraining: {sentences / watch.seconds('Training the text decoder'):.0f} captions a second", flush=True)
    with reporting(watch := Stopwatch()):
        Game(list(captioned)).play_round()
    print(f"a round's proposals and judgements: {watch.seconds('speaks') / count * 1000:.1f} s for 1,000 photos")
    print(f"an epoch of one agent's learning: {watch.seconds('learns') / count * 500:.1f} s for 1,000 photos")
    if device().type == "cuda":
        print(f"peak memory on the GPU: {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path, metavar="IMAGES")
    parser.add_argument("captions", type=Path, metavar="CAPTIONS")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["POLYCAPTION_CACHE"] = cache  # so that no photo is encoded already
        main(**vars(parser.parse_args()))
