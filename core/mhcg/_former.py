"""The settings of a run that was begun before some of them existed, or when the default preset had others."""

from typing import Any

from polycaption.core.mhcg._settings import AFTER_GAME, IN_GAME, PRESETS, GameSettings

# What a run that records none of a group's was played with. Its default preset also differed in the second ones.
_UNRECORDED: dict[str, dict[str, float]] = {"proposing": {"grounding": 0, "persistence": 0}, "learning": {"kept": 1}}
_FORMER_DEFAULT: dict[str, dict[str, float]] = {"proposing": {"recall": 1}, "learning": {"epochs": 2}}
_FORMER_KEPT = 0.5  # the default's, from when it was first recorded until there was restraint


def as_begun(asked: GameSettings, recorded: dict[str, Any]) -> GameSettings:
    """What `asked` meant when the run was begun. A game that was begun without an aid goes on without."""
    former = {name: lacking | _FORMER_DEFAULT[name] for name, lacking in _UNRECORDED.items() if _lacks(recorded, name)}
    without = {aid: False for aid in IN_GAME if aid not in _group(recorded, "proposing")}
    if "restraint" in without and _group(recorded, "learning").get("kept") == _FORMER_KEPT:
        former["learning"] = {"kept": _FORMER_KEPT}
    groups = {name: getattr(asked, name) for name in _UNRECORDED}
    for name, values in former.items():
        if groups[name] == getattr(PRESETS["default"], name):
            groups[name] = groups[name].model_copy(update=values)
    groups["proposing"] = groups["proposing"].model_copy(update=without)
    return asked.model_copy(update=groups | {"pointing": asked.pointing and "pointing" in recorded})


def completed(recorded: dict[str, Any], asked: GameSettings) -> dict[str, Any]:
    """As such a run would be recorded today. What no game depends on is as `asked`."""
    groups = {name: recorded[name] | lacking for name, lacking in _UNRECORDED.items() if _lacks(recorded, name)}
    whole = {"pointing": False, **recorded, **groups}
    return whole | {"proposing": _group(whole, "proposing") | asked.proposing.model_dump(include=set(AFTER_GAME))}


def _group(recorded: dict[str, Any], name: str) -> dict[str, Any]:
    return group if isinstance(group := recorded.get(name), dict) else {}


def _lacks(recorded: dict[str, Any], name: str) -> bool:
    return bool(group := _group(recorded, name)) and not group.keys() & _UNRECORDED[name].keys()
