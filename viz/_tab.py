"""What every tab does with a request: act, then draw its panels and send those that changed."""

import base64
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, validate_call

from polycaption.core._errors import PolycaptionError, cause
from polycaption.viz._html import drawn
from polycaption.viz._visitors import Request, Visitor
from polycaption.viz._work import Memo, Work, explained

T = TypeVar("T")
Listed = Annotated[
    tuple[T, ...], BeforeValidator(lambda v: list(filter(None, v.split(","))) if isinstance(v, str) else v)
]

LONGEST_TEXT = 300
_PATIENCE = 0.15  # seconds that a poll waits for work to finish


class Settings(BaseModel):
    """They travel in the page's address, so no two tabs may share a name."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def query(self) -> dict[str, str | None]:
        """None for those at their default."""
        changed = self.model_dump(mode="json", exclude_defaults=True)
        texts = {name: ",".join(v) if isinstance(v, list) else str(v).removesuffix(".0") for name, v in changed.items()}
        return {name: texts.get(name) for name in type(self).model_fields}


S = TypeVar("S", bound=Settings)


class Tab(ABC, Generic[S]):
    """The action "x" calls `on_x`, with its value checked against the method's annotation."""

    def __init__(self, visitor: Visitor, settings: S) -> None:
        self.visitor, self.settings = visitor, settings
        self.work, self.side_work, self.memo = Work(), Work(background=True), Memo()
        self._extras: dict[str, Any] = {}
        self._opened = False

    @abstractmethod
    def panels(self) -> dict[str, str]:
        """HTML by the name of its place in the tab's template. Drawing is what asks for work to be done."""

    @abstractmethod
    def apply(self, settings: S) -> None:
        """Take other settings on, or refuse them."""

    def pause(self) -> float | None:
        """Seconds until there is something new to show that no job brings."""
        return None

    def answer(self, request: Request) -> dict[str, Any]:
        if request.action == "open" or not self._opened:
            self._opened = True
            self._open(request.query)
        if request.action not in ("open", "poll"):
            self.work.halted = self.side_work.halted = None
            self._attempt(lambda: self._act(request.action, request.value))
        patience = _PATIENCE * (request.action == "poll" and self.pause() is None)
        self.work.collect(patience)
        self.side_work.collect(0 if self.work.busy else patience / 3)
        panels = self.panels()
        panels["status"] = drawn("parts", "status", works=(self.work, self.side_work))
        digests = {name: hashlib.sha256(html.encode()).hexdigest()[:16] for name, html in panels.items()}
        changed = {
            name: self.visitor.shelf.anonymous(panels[name])
            for name in panels
            if digests[name] != request.have.get(name)
        }
        extras, self._extras = self._extras, {}
        again = 0.05 if self.work.busy else self.pause()
        if self.side_work.busy:
            again = min(0.4, 0.4 if again is None else again)
        return {"panels": changed, "digests": digests, "again": again, "query": self.settings.query(), **extras}

    def _open(self, query: dict[str, str]) -> None:
        """One bad setting in an address does not cost it the others."""
        for name in type(self.settings).model_fields:
            if name in query:
                self._attempt(lambda: self.on_set({name: query[name]}))  # noqa: B023

    def _act(self, action: str, value: object) -> None:
        if (method := getattr(type(self), f"on_{action}", None)) is None:
            raise PolycaptionError(f"unknown action '{action}'")
        _checked(method)(self, *(() if value is None else (value,)))

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except ValidationError as error:
            self.tell(cause(error).removeprefix("1: "))
        except Exception as error:
            self.tell(explained(error))

    def tell(self, message: str) -> None:
        self._extras["notice"] = "\n".join(
            filter(None, [self._extras.get("notice"), self.visitor.shelf.anonymous(message)])
        )

    def send(self, name: str, content: bytes) -> None:
        self._extras["download"] = {"name": name, "content": base64.b64encode(content).decode()}

    def show_tab(self, name: str) -> None:
        self._extras["tab"] = name

    def on_set(self, changes: dict[str, Any]) -> None:
        if (settings := self.settings.model_validate(self.settings.model_dump() | changes)) != self.settings:
            self.apply(settings)

    def on_stop(self) -> None:
        for work in (self.work, self.side_work):
            if work.busy:
                work.cancel()
                work.halted = "Stopped."

    def on_retry(self) -> None:
        self.memo.forget_problems()


@cache
def _checked(method: Callable[..., None]) -> Callable[..., None]:
    return validate_call(method)
