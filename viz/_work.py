"""Long work behind the page: one job at a time for each tab, which shows its progress and can be stopped."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Generic, TypeVar

from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._progress import reporting

T = TypeVar("T")

# All visitors queue for these. What nobody is watching for has its own, so that it cannot hold the rest up.
_FOREGROUND, _BACKGROUND = ThreadPoolExecutor(2), ThreadPoolExecutor(1)
_KEPT = 160  # more than the fullest page asks for, or it would never be complete


class _Stopped(BaseException):
    """Not an Exception, which a loader would report as a damaged model."""


@dataclass(frozen=True)
class Wanted(Generic[T]):
    """A result, or why there is none, or neither while it is on its way."""

    value: T | None = None
    problem: str | None = None


class Memo(OrderedDict[Hashable, Wanted]):
    """The results that were last asked for."""

    def forget_problems(self) -> None:
        for key in [key for key, result in self.items() if result.problem]:
            del self[key]


def explained(error: Exception) -> str:
    if isinstance(error, PolycaptionError):
        return str(error)
    logging.getLogger("polycaption").error("unexpected failure", exc_info=error)
    return f"Something went wrong: {cause(error)}"


class Work:
    def __init__(self, *, background: bool = False) -> None:
        self._pool = _BACKGROUND if background else _FOREGROUND
        self._job: Future[None] | None = None
        self._stop, self._submitting = threading.Event(), threading.Lock()
        self._finish: Callable[[], None] | None = None
        self._tasks: dict[str, tuple[int, int]] = {}
        self.halted: str | None = None
        """Why nothing starts until the visitor asks again."""

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def progress(self) -> tuple[str, int, int] | None:
        """The innermost task under way, with its units done and in all."""
        if self._job is None:
            return None
        idle = "Working" if self._job.running() or self._job.done() else "Waiting for other work to finish"
        task, (done, total) = [(idle, (0, 1)), *self._tasks.copy().items()][-1]
        return "Stopping" if self._stop.is_set() else task, done, total

    def want(self, memo: Memo, key: Hashable, make: Callable[[], T]) -> Wanted[T]:
        """What `make` gives. Whatever is asked for first is made first; the page asks again until it has all."""
        if key in memo:
            memo.move_to_end(key)
            return memo[key]

        def keep(result: Wanted[T]) -> None:
            memo[key] = result
            while len(memo) > _KEPT:
                memo.popitem(last=False)

        self._start(make, keep)
        return Wanted(problem=self.halted)

    def start(self, job: Callable[[], object], again: Callable[[], bool] = bool) -> None:
        """Unless something is under way. A failure halts the work. While `again` holds, the job queues anew."""
        self._start(job, lambda result: setattr(self, "halted", self.halted or result.problem), again)

    def _start(
        self, make: Callable[[], T], keep: Callable[[Wanted[T]], None], again: Callable[[], bool] = bool
    ) -> None:
        def submit() -> None:
            with self._submitting:
                self._job = self._pool.submit(run)

        def run() -> None:
            try:
                with reporting(self._hear):
                    result = Wanted(make())
            except _Stopped:
                return
            except Exception as error:
                result = Wanted(problem=explained(error))
            if not result.problem and again() and not self._stop.is_set():
                submit()
            elif not (result.problem and self._stop.is_set()):  # a job that was called off may have lost its files
                self._finish = lambda: keep(result)

        if not self.busy and not self.halted:
            self._stop.clear()
            self._tasks = {}
            submit()

    def _hear(self, task: str, done: int, total: int) -> None:
        if self._stop.is_set():
            raise _Stopped
        self._tasks.pop(task, None)
        if done < total:
            self._tasks[task] = done, total

    def collect(self, patience: float) -> None:
        """Take a finished job's result in, here and not in its own thread."""
        job = self._job
        if job is None or not (job.cancelled() or wait([job], patience).done) or job is not self._job:
            return
        finish, self._finish, self._job = self._finish, None, None
        if finish:
            finish()

    def cancel(self) -> None:
        """The job ends at its next report of progress."""
        if self._job is not None:
            self._stop.set()
            self._job.cancel()
