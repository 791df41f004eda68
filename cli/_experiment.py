"""polycaption experiment"""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polycaption.cli._inputs import Inputs
from polycaption.core._caption_files import read_captions
from polycaption.core._caption_lines import caption_line
from polycaption.core._errors import PolycaptionError
from polycaption.core._files import staged, write_text
from polycaption.core._photos import read_photo
from polycaption.core.experiments._journal import Journal, write_json

if TYPE_CHECKING:
    from polycaption.core.experiments._baselines import Contest

_Outcome = tuple[dict[str, Any], dict[str, dict[Path, list[dict[str, Any]]]]]


def run(arguments: Namespace) -> int:
    out, name, inputs = arguments.out, arguments.experiment, Inputs()
    journal = Journal(out, {"experiment": name, "seed": arguments.seed}, resume=arguments.resume)
    experiment = {"hbop": _hbop, "categories": _categories, "datasets": _datasets}[name]
    results, captions = experiment(arguments, journal, inputs)

    from polycaption.viz._reports import REPORTS

    for row, by_photo in captions.items():
        lines = (caption_line(photo, captions=own) + "\n" for photo, own in by_photo.items())
        write_text(out / "captions" / f"{row.replace(' ', '-')}.jsonl", "".join(lines))
    write_json(out / "results.json", results)
    report = REPORTS[name]
    with staged(out / report.figure_name) as scratch:
        report.figure(results).savefig(scratch, dpi=110)
    write_text(out / "tables.md", tables := report.tables(results))
    print(tables)
    return inputs.status


def _hbop(arguments: Namespace, journal: Journal, inputs: Inputs) -> _Outcome:
    gold = inputs.captioned(arguments.images, arguments.captions, arguments.split, arguments.limit)

    from polycaption.core.experiments._hbop import run_experiment

    methods = list(dict.fromkeys(arguments.methods))
    outcome = run_experiment(gold, methods, journal, seed=arguments.seed, judge_name=arguments.judge)
    return outcome.results, outcome.captions


def _contest(arguments: Namespace, journal: Journal, inputs: Inputs) -> "Contest":
    photos = [photo for folder in arguments.images for photo in inputs.photos([folder])[: arguments.limit]]

    from polycaption.core.experiments._baselines import Contest
    from polycaption.core.mhcg._settings import game_settings
    from polycaption.core.mhcg._store import load_agent

    first, second = map(load_agent, arguments.agents)
    if first.name == second.name:
        raise PolycaptionError(f"both agents are named {first.name}; rename one's folder")
    settings = game_settings(arguments.preset, seed=arguments.seed)
    return Contest(journal, (first, second), photos, arguments.rounds, settings)


def _categories(arguments: Namespace, journal: Journal, inputs: Inputs) -> _Outcome:
    corpus = [text for texts in read_captions(arguments.synonyms_from).values() for text in texts]
    contest = _contest(arguments, journal, inputs)

    from polycaption.core.experiments._categories import CategoryExperiment, Labelled
    from polycaption.core.metrics._evaluation import Labels
    from polycaption.core.mhcg._split import first_side
    from polycaption.core.mhcg._store import load_agent

    def labelled(images: Path, instances: Path, limit: int | None = None) -> Labelled:
        photos = inputs.photos([images])[:limit]
        return Labelled(photos, Labels.read(instances, photos))

    test, tune = labelled(*arguments.test), labelled(arguments.tune[0], arguments.tune[1], arguments.tune_limit)
    _require_apart(test.photos, [*tune.photos, *contest.photos])
    side = first_side(arguments.sides, test.labels.categories)
    experiment = CategoryExperiment(contest, load_agent(arguments.topline), test, tune, corpus, side)
    results, captions = experiment.run(arguments.baselines, arguments.ablations)
    return results, {row: _lines(dict(zip(test.photos, own, strict=True))) for row, own in captions.items()}


def _datasets(arguments: Namespace, journal: Journal, inputs: Inputs) -> _Outcome:
    if len(arguments.test) != 2 or arguments.test[0][0] == arguments.test[1][0]:
        raise PolycaptionError("give --test twice, with two names: the first agent's dataset, then the second's")
    contest = _contest(arguments, journal, inputs)

    from polycaption.core.experiments._datasets import TestSet, run_experiment
    from polycaption.core.metrics._evaluation import Scorer

    tests = []
    for name, images, file in arguments.test:
        gold = inputs.captioned(Path(images), Path(file), limit=arguments.test_limit)
        _require_apart(list(gold), contest.photos)
        scorer = Scorer(list(gold), list(gold.values()), arguments.seed, arguments.bert_model, arguments.pac_weights)
        tests.append(TestSet(name, scorer))
    results, captions = run_experiment(contest, tests, arguments.scores)
    return results, {row: _lines(own) for row, own in captions.items()}


def _require_apart(test: Sequence[Path], used: Sequence[Path]) -> None:
    if both := {photo.resolve() for photo in test} & {photo.resolve() for photo in used}:
        raise PolycaptionError(f"{min(both)}: is a test photo, so it cannot be played or tuned on ({len(both)} are)")


def _lines(captions: dict[Path, str]) -> dict[Path, list[dict[str, Any]]]:
    return {p: [{"text": text, "level": "whole", "box": [0, 0, *read_photo(p).size]}] for p, text in captions.items()}
