"""Progress bars and messages, on standard error."""

import sys
import time
from types import TracebackType

from tqdm import tqdm

_LOG_EVERY = 15  # seconds


def say(message: str) -> None:
    tqdm.write(f"polycaption: {' '.join(message.splitlines())}", file=sys.stderr)


class ProgressBars:
    """A bar for each task under way. In a log, where nothing can be redrawn, a line now and then."""

    def __init__(self) -> None:
        self._bars: dict[str, tqdm] = {}
        self._logged = time.monotonic()
        self._begun: dict[str, tuple[float, int]] = {}

    def __call__(self, task: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            self._draw(task, done, total)
        elif total > 1:
            self._log(task, done, total)

    def _log(self, task: str, done: int, total: int) -> None:
        now = time.monotonic()
        began, first = self._begun.setdefault(task, (now, done))
        if now - self._logged > _LOG_EVERY or (task.endswith("MB)") and now == began):
            self._logged = now
            left = (
                f", {tqdm.format_interval((now - began) * (total - done) / (done - first))} left"
                if done > first
                else ""
            )
            print(f"{task}: {done}/{total}{left}", file=sys.stderr)
        if done >= total:
            del self._begun[task]

    def _draw(self, task: str, done: int, total: int) -> None:
        if task not in self._bars:
            self._bars[task] = tqdm(
                desc=task, total=total, leave=False, bar_format="{desc} ..." if total == 1 else None
            )
        self._bars[task].update(done - self._bars[task].n)
        if done >= total:
            self._bars.pop(task).close()

    def __enter__(self) -> "ProgressBars":
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        for bar in self._bars.values():
            bar.close()
