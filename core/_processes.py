"""Training in several processes, under `accelerate launch`.

Each process runs the same program from the same seed. They share out the language model's rows and the photos to
encode, average their gradients, and leave all writing to the first. In a lone process, nothing here does anything.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

import torch

T = TypeVar("T")


@cache
def _state() -> Any:
    from accelerate import PartialState

    return PartialState(cpu=os.environ.get("POLYCAPTION_DEVICE") == "cpu" or not torch.cuda.is_available())


def count() -> int:
    return _state().num_processes if int(os.environ.get("WORLD_SIZE", 1)) > 1 else 1


def _rank() -> int:
    return _state().process_index if count() > 1 else 0


def is_first() -> bool:
    return _rank() == 0


def share(length: int) -> range:
    """This process's places in a sequence."""
    return range(_rank(), length, count())


def average(tensors: Sequence[torch.Tensor]) -> None:
    """In place, over the processes."""
    if count() > 1:
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        torch.distributed.all_reduce(flat)
        for tensor, part in zip(tensors, (flat / count()).split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(part.view_as(tensor))


def shared_out(rows_of: Callable[[Sequence[T]], torch.Tensor], items: Sequence[T]) -> torch.Tensor:
    """`rows_of(items)`, of which each process works out its share."""
    if not 1 < count() <= len(items):
        return rows_of(items)
    from accelerate.utils import gather_object

    parts = gather_object([rows_of([items[place] for place in share(len(items))])])
    return torch.stack([parts[place % count()][place // count()] for place in range(len(items))])


@contextmanager
def first_goes_first() -> Iterator[None]:
    """And none goes on until all are through."""
    if count() == 1:
        yield
        return
    with _state().main_process_first():
        yield
    _state().wait_for_everyone()
