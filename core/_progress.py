"""Progress of long work, told to whoever listens in the current thread."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")
Listener = Callable[[str, int, int], None]
"""Called with a task's name, the units done and the units in all."""

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


@contextmanager
def reporting(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: int, total: int) -> None:
    if listener := _listener.get():
        listener(task, done, total)


def track(task: str, items: Sequence[T]) -> Iterator[T]:
    for done, item in enumerate(items):
        report(task, done, len(items))
        yield item
    if items:
        report(task, len(items), len(items))


@contextmanager
def working(task: str) -> Iterator[None]:
    """A task that has no parts to count."""
    report(task, 0, 1)
    yield
    report(task, 1, 1)
