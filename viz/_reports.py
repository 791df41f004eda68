"""Each experiment's report."""

from collections.abc import Callable
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from polycaption.viz._hbop_report import relevance_figure, tables
from polycaption.viz._mhcg_report import category_figure, category_tables, dataset_tables, likelihood_figure


class Report(NamedTuple):
    tables: Callable[[dict[str, Any]], str]
    figure_name: str
    figure: Callable[[dict[str, Any]], Figure]


REPORTS = {
    "categories": Report(category_tables, "figure3.png", category_figure),
    "datasets": Report(dataset_tables, "figure2.png", likelihood_figure),
    "hbop": Report(tables, "figure3.png", relevance_figure),
}
