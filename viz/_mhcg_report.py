"""MHCG's tables and figures, from an experiment's results.json."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from polycaption.viz._tables import markdown_table, score_table

_INTERVALS = "In brackets, 95 % bootstrap intervals over photos."
_ABLATED = {
    "short": "Nothing: it has the default settings",
    "no-lexicon": "Words that fit the photo are not favoured",
    "no-grounding": "A word's fit ignores the photos that it was said of",
    "no-persistence": "A caption by three tries ends as readily while a word that fits is unsaid",
    "no-glimpses": "Words are fitted to the whole photo only, not to its parts",
    "no-search": "A best caption is the best of three tries, not a beam search's",
    "no-grammar": "In the game, a word may take the place of one of any kind, and any tokens may be joined",
    "no-restraint": "In the game, agents speak with their lexicon's whole help",
    "no-pointing": "Agents name no regions for each other afterwards",
    "half-change": "A decoder keeps half of each round's change",
    "whole-change": "A decoder keeps all of each round's change",
    "no-recall": "The captions that an agent holds of similar photos have no vote",
    "no-replay": "A decoder learns without DER++",
    "one-judgement": "One proposal a photo, not three",
    "image-side": "The image encoder and decoder learn too",
}


def dataset_tables(results: dict[str, Any]) -> str:
    agents, (first, second) = results["agents"], results["scores"].items()

    def table(*tests: tuple[str, dict[str, Any]]) -> str:
        """The rows of each agent, on the test set at its place."""
        rows = {
            f"{row} on {name}": own
            for agent, (name, scores) in zip(agents, tests, strict=True)
            for row, own in scores.items()
            if row.partition(" ")[2] == agent
        }
        return score_table("agent", rows)

    photos = results["photos"]
    tested = " and ".join(f"{photos[name]} of {name}" for name in results["scores"])
    return (
        f"# MHCG between {agents[0]} and {agents[1]}\n\n"
        f"{results['rounds']} rounds on {photos['game']} photos, seed {results['seed']}; scored on {tested}. "
        f"BERTScore is by `{results['bert_model']}`. {_INTERVALS}\n\n"
        f"## Table 3: on the other agent's dataset\n\n{table(second, first)}\n\n"
        f"## Table 4: on its own dataset\n\n{table(first, second)}\n\n"
        "## Figure 2\n\n![The joint log-likelihood of each agent's captions, by round](figure2.png)\n"
    )


def likelihood_figure(results: dict[str, Any]) -> Figure:
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for row, values in results["joint_log_likelihood"].items():
        method, _, agent = row.partition(" ")
        colour = ("#3b82f6", "#ea7a0c")[results["agents"].index(agent)]
        axes.plot(values, "o-" if method == "MHCG" else "s--", color=colour, label=row)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="round", ylabel="joint log-likelihood, a photo")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(frameon=False, loc="outside right upper")
    return figure


def category_tables(results: dict[str, Any]) -> str:
    photos = results["photos"]
    parts = [
        f"# MHCG on a split of categories\n\n{results['rounds']} rounds on {photos['game']} photos, seed "
        f"{results['seed']}; scored on {photos['test']} others. {_INTERVALS} A recall is over the categories of "
        f"the agent that it names. Time is that of captioning, over {results['agents'][0]}'s.",
        f"## Table 7\n\n{score_table('agent', results['scores'])}",
        "## Figure 3\n\n![Each agent's F1 in each category](figure3.png)",
    ]
    if ablations := results["ablations"]:
        names = ["CF1", *(f"recall {agent}" for agent in results["agents"])]
        played = {row.partition(" ")[0] for row in ablations}
        legend = markdown_table([("game", "what differs"), *(row for row in _ABLATED.items() if row[0] in played)])
        parts.append(f"## Ablations\n\nShort games.\n\n{legend}\n\n{score_table('game', ablations, names)}")
    if results["tuning"]:
        rows = [
            [method, ", ".join(f"{k} {v:.2g}" for k, v in tried.items() if k != "CF1"), f"{tried['CF1']:.3f}"]
            for method, grid in results["tuning"].items()
            for tried in grid
        ]
        table = markdown_table([["baseline", "settings", "CF1"], *rows])
        parts.append(f"## Tuning\n\nOn {photos['tune']} other photos. Table 7 has each baseline's best.\n\n{table}")
    return "\n\n".join(parts) + "\n"


def category_figure(results: dict[str, Any]) -> Figure:
    """A panel for each agent's categories."""
    names, sides = np.array(list(results["categories"])), np.array(list(results["categories"].values()))
    rows, values = list(results["f1_by_category"]), np.array(list(results["f1_by_category"].values()))
    figure = Figure(figsize=(3.2 + 0.15 * len(names), 2 + 0.24 * len(rows)), layout="constrained")
    present = [side for side in (0, 1) if side in sides]
    widths = [(sides == side).sum() for side in present]
    panels = figure.subplots(1, len(present), sharey=True, width_ratios=widths, squeeze=False)[0]
    for axes, side in zip(panels, present, strict=True):
        image = axes.imshow(values[:, sides == side], vmin=0, vmax=1, aspect="auto", cmap="viridis")
        axes.set_xticks(range((sides == side).sum()), names[sides == side], rotation=90, fontsize=8)
        axes.set_yticks(range(len(rows)), rows, fontsize=9)
        axes.set_title(f"{results['agents'][side]}'s categories", fontsize=10)
    figure.colorbar(image, ax=panels, label="F1", pad=0.01)
    return figure
