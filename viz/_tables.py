"""Scores as Markdown tables."""

from collections.abc import Iterable, Mapping
from typing import Any

Scores = Mapping[str, Mapping[str, Mapping[str, Any]]]
"""By row and score: a value, perhaps with an interval, or the reason why it is unavailable."""
_DECIMALS = {"SBERT": 1, "SigLIP": 1, "integrity": 2, "BLIP": 2, "time": 2, "joint log-likelihood": 1}


def markdown_table(rows: Iterable[Iterable[str]]) -> str:
    head, *body = map(list, rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def score_table(corner: str, scores: Scores, names: Iterable[str] | None = None) -> str:
    """Scores that are unavailable get a line each below it."""
    names = list(names or next(iter(scores.values())))
    missing = {name: own[name]["unavailable"] for own in scores.values() for name in names if "value" not in own[name]}
    shown = [name for name in names if name not in missing]
    rows = ([row, *(_cell(own[name], _DECIMALS.get(name, 3)) for name in shown)] for row, own in scores.items())
    notes = [f"{name} is unavailable: {reason}." for name, reason in missing.items()]
    return "\n\n".join([markdown_table([[corner, *shown], *rows]), *notes] if shown else notes)


def _cell(score: Mapping[str, float], decimals: int) -> str:
    form = "{value:.{n}f} ({low:.{n}f}, {high:.{n}f})" if "low" in score else "{value:.{n}f}"
    return form.format(**score, n=decimals)
