"""MHCG's second experiment: two agents that know different categories, for Table 7 and Figure 3."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from polycaption.core._methods import ABLATIONS
from polycaption.core.experiments._baselines import GRIDS, Contest
from polycaption.core.experiments._games import Entrant, captions_of, entrant, relative_time
from polycaption.core.experiments._journal import VERSION, fingerprint
from polycaption.core.metrics import _categories
from polycaption.core.metrics._bootstrap import estimate
from polycaption.core.metrics._evaluation import Labels, category_scores
from polycaption.core.mhcg._agent import Agent

_TIMED = 64  # photos
_TUNING = (200, 1)  # photos and rounds of the games by which a baseline that learns is tuned
_SHORT = (400, 2)  # and of an ablation's


@dataclass(frozen=True)
class Labelled:
    photos: Sequence[Path]
    labels: Labels


@dataclass(frozen=True)
class CategoryExperiment:
    contest: Contest
    topline: Agent
    test: Labelled
    tune: Labelled
    corpus: Sequence[str]
    """The captions that synonyms are drawn from."""
    first_side: set[str]
    """The names of the first agent's categories."""

    def run(self, baselines: Sequence[str], ablations: Sequence[str]) -> tuple[dict[str, Any], dict[str, list[str]]]:
        """The content of results.json, and each row's captions of the test photos."""
        contest, journal = self.contest, self.contest.journal
        categories = self.test.labels.categories
        key: list[object] = ["synonyms", fingerprint([*self.corpus, *map(repr, categories)])]
        synonyms = journal.once(key, partial(_categories.synonyms, categories, self.corpus))

        rows = {f"topline {self.topline.name}": entrant(self.topline, contest.settings)}
        rows |= {f"pretrain {agent.name}": entrant(agent, contest.settings) for agent in contest.agents}
        rows |= contest.game("MHCG", {})
        tuning = {}
        for name in baselines:
            tuning[name] = [{**choice, "CF1": self._tried(name, choice, synonyms)} for choice in GRIDS[name]]
            best = max(range(len(GRIDS[name])), key=[tried["CF1"] for tried in tuning[name]].__getitem__)
            rows |= contest.baseline(name, GRIDS[name][best])
        short: dict[str, Entrant] = {}
        for name in ["short", *ablations] if ablations else []:
            short |= self._shortened(*_SHORT).game(name, ABLATIONS.get(name, {}))

        captions = {row: captions_of(journal, who, self.test.photos) for row, who in (rows | short).items()}
        results = {
            "version": VERSION,
            "experiment": "categories",
            "seed": contest.settings.seed,
            "rounds": contest.rounds,
            "photos": {"game": len(contest.photos), "test": len(self.test.photos), "tune": len(self.tune.photos)},
            "agents": [agent.name for agent in contest.agents],
            "categories": {name: int(name not in self.first_side) for name in self.test.labels.names},
            "scores": {row: self._scores(captions[row], synonyms) | self._time(who) for row, who in rows.items()},
            "ablations": {row: self._scores(captions[row], synonyms) for row in short},
            "f1_by_category": {
                row: _categories.f1_by_category(self.test.labels.counts(captions[row], synonyms)) for row in rows
            },
            "tuning": tuning,
            "synonyms": synonyms,
        }
        return results, captions

    def _shortened(self, photos: int, rounds: int) -> Contest:
        return dataclasses.replace(self.contest, photos=self.contest.photos[:photos], rounds=rounds)

    def _tried(self, name: str, choice: dict[str, Any], synonyms: dict[str, list[str]]) -> float:
        """The CF1 of a baseline with these settings, on the tuning photos."""
        rows = self._shortened(*_TUNING).baseline(name, choice).values()
        captions = (captions_of(self.contest.journal, who, self.tune.photos) for who in rows)
        return fmean(_categories.scores(self.tune.labels.counts(own, synonyms))["CF1"] for own in captions)

    def _scores(self, captions: list[str], synonyms: dict[str, list[str]]) -> dict[str, Any]:
        labels, seed = self.test.labels, self.contest.settings.seed
        counts = labels.counts(captions, synonyms)
        scores = category_scores(counts, seed)
        for side, agent in enumerate(self.contest.agents):
            own = counts[..., [(name not in self.first_side) == side for name in labels.names]].sum(2, keepdims=True)
            scores[f"recall {agent.name}"] = estimate(
                own, seed, lambda drawn: _categories.scores(drawn)["OR"]
            )._asdict()
        return scores

    def _time(self, who: Entrant) -> dict[str, Any]:
        work = partial(relative_time, who, self.contest.agents[0], (list(self.test.photos) * _TIMED)[:_TIMED])
        return {"time": {"value": self.contest.journal.once(["time", who.key, who.proposing.model_dump()], work)}}
