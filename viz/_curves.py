"""A game's curves, as SVG that takes the page's text colour."""

import io
from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from polycaption.core import RoundSummary, Start

_STYLES = (("#3b82f6", "o-"), ("#ea7a0c", "s--"), ("#10b981", "^:"))
_INK = "#010203"  # stands for currentColor, which matplotlib cannot write


def acceptance_curve(rounds: Sequence[RoundSummary]) -> str:
    return _plot({summary.round: summary.acceptance for summary in rounds}, shares=True)


def likelihood_curve(start: Start, rounds: Sequence[RoundSummary]) -> str:
    return _plot({0: start.joint_log_likelihood, **{s.round: s.joint_log_likelihood for s in rounds}}, shares=False)


def _plot(by_round: Mapping[int, Mapping[str, float]], *, shares: bool) -> str:
    figure = Figure(figsize=(5.6, 2.1), layout="constrained")
    axes = figure.subplots()
    for i, agent in enumerate(next(iter(by_round.values()))):
        colour, line = _STYLES[i % len(_STYLES)]
        axes.plot(list(by_round), [values[agent] for values in by_round.values()], line, color=colour, label=agent)
    axes.set_xlim(-0.15, max(by_round) + 0.15)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if shares:
        axes.set_ylim(-0.04, 1.04)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_xlabel("round", color=_INK)
    axes.tick_params(colors=_INK)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_INK)
    axes.grid(axis="y", color=_INK, alpha=0.12)
    axes.legend(frameon=False, labelcolor=_INK, ncols=3, loc="lower right", bbox_to_anchor=(1, 1), borderpad=0)
    svg = io.StringIO()
    figure.savefig(svg, format="svg", transparent=True)
    return "<svg" + svg.getvalue().partition("<svg")[2].replace(_INK, "currentColor")
