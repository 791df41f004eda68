"""HBoP's Tables 1 and 2 and Figure 3, from an experiment's results.json."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

_DECIMALS = {"SBERT": 1, "SigLIP": 1, "distance": 3, "PCD": 3, "mBLEU-4": 3, "Div-1": 3, "Div-2": 3}
_COLUMNS = 5


def tables(results: dict[str, Any]) -> str:
    """In Markdown."""
    integrity = "Unavailable: name an instruction model with `--judge`."
    if results["judge"]:
        integrity = f"From 1 to 10, model-labelled by `{results['judge']}`.\n\n{_table(results, {'integrity': 2})}"
    return (
        f"# HBoP on {results['photos']} photos\n\n"
        f"Five captions a photo, seed {results['seed']}. In brackets, 95 % bootstrap intervals over photos.\n\n"
        f"## Table 1: relevance and diversity\n\n{_table(results, _DECIMALS)}\n\n"
        f"## Table 2: semantic integrity\n\n{integrity}\n\n"
        "## Figure 3\n\n![Each method's SigLIP score against a gold caption's](figure3.png)\n"
    )


def _table(results: dict[str, Any], decimals: dict[str, int]) -> str:
    rows = [["captions", *decimals], ["---"] * (1 + len(decimals))]
    rows += [
        [
            method,
            *("{value:.{n}f} ({low:.{n}f}, {high:.{n}f})".format(**own[name], n=n) for name, n in decimals.items()),
        ]
        for method, own in results["scores"].items()
        if decimals.keys() <= own.keys()
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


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
