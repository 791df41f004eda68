"""MHCG's first experiment: two agents from different datasets, for Figure 2 and Tables 3 and 4."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from polycaption.core.experiments._baselines import Contest
from polycaption.core.experiments._games import captions_of, changed, entrant, photos_key, played
from polycaption.core.experiments._journal import VERSION, Journal
from polycaption.core.metrics._evaluation import Score, Scorer, Systems
from polycaption.core.mhcg._events import RoundSummary, Start


@dataclass(frozen=True)
class TestSet:
    name: str
    scorer: Scorer


def run_experiment(
    contest: Contest, tests: Sequence[TestSet], scores: Sequence[str]
) -> tuple[dict[str, Any], dict[str, dict[Path, str]]]:
    """The content of results.json, and each row's captions. `tests` are of each agent's own dataset, in order."""
    journal = contest.journal
    rows = {f"pretrain {agent.name}": agent for agent in contest.agents}
    curves: dict[str, list[float]] = {}
    for method, rule in (("fine-tune", "always"), ("MHCG", "mh")):
        settings = changed(contest.settings, {"rule": rule})
        after, events = played(journal, method, contest.photos, contest.agents, settings, contest.rounds)
        points = [event.joint_log_likelihood for event in events if isinstance(event, Start | RoundSummary)]
        rows |= {f"{method} {agent.name}": agent for agent in after}
        curves |= {f"{method} {agent.name}": [point[agent.name] for point in points] for agent in after}

    captions: dict[str, dict[Path, str]] = {row: {} for row in rows}
    tables: dict[str, dict[str, dict[str, Score]]] = {}
    for test in tests:
        photos = test.scorer.photos
        systems = {row: captions_of(journal, entrant(agent, contest.settings), photos) for row, agent in rows.items()}
        by_score = {name: _scored(journal, test.scorer, name, systems) for name in scores}
        tables[test.name] = {row: {name: by_score[name][row] for name in scores} for row in rows}
        for row, own in systems.items():
            captions[row].update(zip(photos, own, strict=True))
    results = {
        "version": VERSION,
        "experiment": "datasets",
        "seed": contest.settings.seed,
        "rounds": contest.rounds,
        "photos": {"game": len(contest.photos), **{test.name: len(test.scorer.photos) for test in tests}},
        "agents": [agent.name for agent in contest.agents],
        "bert_model": tests[0].scorer.bert_model,
        "joint_log_likelihood": curves,
        "scores": tables,
    }
    return results, captions


def _scored(journal: Journal, scorer: Scorer, name: str, systems: Systems) -> dict[str, Score]:
    """A score that was unavailable is tried again on resuming."""
    model = {"BERTScore": scorer.bert_model, "PAC-S": scorer.pac_weights, "RefPAC-S": scorer.pac_weights}.get(name)
    key = [name, str(model), photos_key(scorer.photos), scorer.gold, systems]
    return journal.once(
        key, partial(scorer.score, name, systems), keep=lambda scores: all("value" in own for own in scores.values())
    )
