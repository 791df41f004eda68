"""HBoP's Tables 1 and 2 and Figure 3, from an experiment's results.json."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from polycaption.viz._tables import score_table

_TABLE_1 = ["SBERT", "SigLIP", "distance", "PCD", "mBLEU-4", "Div-1", "Div-2"]
_COLUMNS = 5


def tables(results: dict[str, Any]) -> str:
    """In Markdown."""
    integrity = "Unavailable: name an instruction model with `--judge`."
    if results["judge"]:
        integrity = f"From 1 to 10, model-labelled by `{results['judge']}`.\n\n{_table(results, ['integrity'])}"
    return (
        f"# HBoP on {results['photos']} photos\n\n"
        f"Five captions a photo, seed {results['seed']}. In brackets, 95 % bootstrap intervals over photos.\n\n"
        f"## Table 1: relevance and diversity\n\n{_table(results, _TABLE_1)}\n\n"
        f"## Table 2: semantic integrity\n\n{integrity}\n\n"
        "## Figure 3\n\n![Each method's SigLIP score against a gold caption's](figure3.png)\n"
    )


def _table(results: dict[str, Any], names: list[str]) -> str:
    return score_table("captions", {row: own for row, own in results["scores"].items() if names[0] in own}, names)


def relevance_figure(results: dict[str, Any]) -> Figure:
    """A panel for each method, with a point for each photo and the least-squares line."""
    scores = dict(results["siglip_scores"])
    gold = np.array(scores.pop("gold"))
    columns, rows = min(_COLUMNS, len(scores)), math.ceil(len(scores) / _COLUMNS)
    figure = Figure(figsize=(2.3 * columns + 0.4, 2.4 * rows + 0.4), layout="constrained")
    panels = list(figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flat)
    for axes, (method, own) in zip(panels, scores.items(), strict=False):
        (slope, offset), *_ = np.linalg.lstsq(np.vander(gold, 2), own)
        ends = np.array([gold.min(), gold.max()])
        axes.scatter(gold, own, s=9, alpha=0.6, linewidths=0, color="#3b82f6")
        axes.plot(ends, slope * ends + offset, color="#ea7a0c")
        axes.set_title(f"{method}: slope {slope:.2f}", fontsize=10)
        axes.tick_params(labelbottom=True)
        axes.spines[["top", "right"]].set_visible(False)
    for unused in panels[len(scores) :]:
        unused.remove()
    figure.supxlabel("SigLIP score of a gold caption", fontsize=10)
    figure.supylabel("SigLIP score of a method's caption", fontsize=10)
    return figure
