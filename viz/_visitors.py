"""Who is looking at the page, and what is theirs."""

import threading
import time
import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field, ValidationError

from polycaption.core._errors import cause
from polycaption.viz._uploads import Shelf, sweep_arrivals

if TYPE_CHECKING:
    from polycaption.viz._tab import Tab

_PATIENCE = 30 * 60  # seconds. An open page is heard from every minute.
_importing = threading.Lock()  # transformers cannot be imported by two threads at once


@dataclass(frozen=True)
class Offer:
    """What the app was started with."""

    photos: Sequence[Path] = ()
    agents: Sequence[Path] = ()
    run: Path | None = None
    results: Sequence[Path] = ()


class Request(BaseModel):
    visitor: str = Field(pattern="^[0-9a-f]{32}$")
    tab: str = Field(pattern="^(game|caption|results)$")
    action: str = Field(pattern="^[a-z_]{1,30}$")
    value: Any = None
    query: dict[str, str] = {}
    """The page's address."""
    have: dict[str, str] = {}
    """A digest of each panel that the page shows."""


def tab_kinds() -> "dict[str, Callable[[Visitor], Tab]]":
    """The engine takes seconds to import, and the page does not wait for it."""
    with _importing:
        from polycaption.viz._results_tab import ResultsTab
        from polycaption.viz.caption._tab import CaptionTab
        from polycaption.viz.game._tab import GameTab

    return {"game": GameTab, "caption": CaptionTab, "results": ResultsTab}


class Visitor:
    def __init__(self, offer: Offer) -> None:
        self.offer, self.shelf, self.seen = offer, Shelf(), time.monotonic()
        self.lock = threading.RLock()
        self._tabs: dict[str, Tab] = {}

    def tab(self, name: str) -> Any:
        if name not in self._tabs:
            self._tabs[name] = tab_kinds()[name](self)
        return self._tabs[name]

    def leave(self) -> None:
        with self.lock:
            for tab in self._tabs.values():
                tab.on_stop()
            self._tabs.clear()
            self.shelf.clear()


class Visitors:
    """A visitor is a browser tab, which keeps its id over a reload. No request holds a connection open for long, since
    a browser allows only six to one host."""

    def __init__(self, offer: Offer, patience: float = _PATIENCE) -> None:
        self._offer, self._patience = offer, patience
        self._present: dict[str, Visitor] = {}
        self._lock = threading.Lock()
        threading.Thread(target=_sweep, args=(weakref.ref(self), patience / 10), daemon=True).start()

    def answer(self, content: object) -> dict[str, Any]:
        try:
            request = Request.model_validate(content)
        except ValidationError as error:
            return {"notice": cause(error)}
        with self._lock:
            visitor = self._present.setdefault(request.visitor, Visitor(self._offer))
            visitor.seen = time.monotonic()
        if request.action == "ping":
            return {}
        with visitor.lock:
            return visitor.tab(request.tab).answer(request)

    def dismiss(self, absence: float) -> None:
        """Free all that belongs to those who have not been seen for so many seconds."""
        with self._lock:
            gone = [key for key, visitor in self._present.items() if time.monotonic() - visitor.seen >= absence]
            visitors = [self._present.pop(key) for key in gone]
        for visitor in visitors:
            visitor.leave()


def _sweep(reference: "weakref.ref[Visitors]", interval: float) -> None:
    while visitors := reference():
        visitors.dismiss(visitors._patience)
        del visitors
        sweep_arrivals(_PATIENCE)
        time.sleep(interval)
