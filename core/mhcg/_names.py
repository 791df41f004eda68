"""What an agent keeps of the regions that were named in its games: for each word, how many, and how they look."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch

from polycaption.core._device import device


@dataclass(frozen=True)
class Names:
    counts: dict[str, int]
    looks: torch.Tensor
    """(words, dim): the mean latent of a word's regions, less that of all the regions that were named with them."""

    @property
    def words(self) -> list[str]:
        return list(self.counts)

    @property
    def totals(self) -> torch.Tensor:
        """(words, dim): the sum over each word's regions."""
        return self.looks * self.looks.new_tensor(list(self.counts.values()))[:, None]

    def joined(self, other: "Names | None") -> "Names":
        if other is None:
            return self
        counts = [*self.counts.values(), *other.counts.values()]
        return _pooled(self.words + other.words, counts, torch.cat([self.totals, other.totals]))


def names_of(words: Sequence[str], z: torch.Tensor) -> Names:
    """Of regions with the latents `z`, each named by one of the `words`."""
    return _pooled(words, [1] * len(words), z - z.mean(0))


def unseen(words: Sequence[str], dim: int) -> Names:
    """Words that have named no region."""
    return Names(dict.fromkeys(words, 0), torch.zeros(len(set(words)), dim, device=device()))


def _pooled(words: Sequence[str], counts: Sequence[int], totals: torch.Tensor) -> Names:
    """On the CPU, where the sums do not depend on the order of threads."""
    row = {word: i for i, word in enumerate(sorted(set(words)))}
    rows = torch.tensor([row[word] for word in words], dtype=torch.long)
    times = torch.zeros(len(row)).index_add(0, rows, torch.tensor(counts, dtype=torch.float))
    sums = torch.zeros(len(row), totals.shape[1]).index_add(0, rows, totals.cpu())
    looks = sums / times.clamp(min=1)[:, None]
    return Names(dict(zip(row, times.int().tolist(), strict=True)), looks.to(totals.device))
