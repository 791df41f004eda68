"""Polycaption's engine. The names in `__all__` are its public interface; everything else is private."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polycaption.core._captioning import caption, explain, iter_captions
    from polycaption.core._errors import PolycaptionError
    from polycaption.core._samples import sample_photos
    from polycaption.core.hbop._scene import Caption
    from polycaption.core.mhcg._events import Judgement, Learned, RoundSummary, Start
    from polycaption.core.mhcg._game import Game

__all__ = [
    "Caption",
    "Game",
    "Judgement",
    "Learned",
    "PolycaptionError",
    "RoundSummary",
    "Start",
    "caption",
    "explain",
    "iter_captions",
    "sample_photos",
]

os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # read when torch is imported; MPS lacks a few operations
# oneDNN and torch each keep a kernel for the last 1,024 shapes of product, and every batch of captions has new ones.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")

# In order of their cost to import: torch and transformers take seconds, so nothing is imported until it is asked for.
_HOMES = ("_errors", "_samples", "mhcg._events", "mhcg._game", "hbop._scene", "_captioning")


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
