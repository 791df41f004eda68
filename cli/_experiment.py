"""polycaption experiment"""

from argparse import Namespace

from polycaption.cli._terminal import say
from polycaption.core._caption_files import read_captions
from polycaption.core._caption_lines import caption_line
from polycaption.core._files import staged, write_text
from polycaption.core._photos import readable_photos
from polycaption.core.experiments._journal import Journal, write_json


def run(arguments: Namespace) -> int:
    out = arguments.out
    journal = Journal(out, {"experiment": arguments.experiment, "seed": arguments.seed}, resume=arguments.resume)
    listed = list(read_captions(arguments.captions, arguments.split).items())[: arguments.limit]
    gold = {arguments.images / file: texts for file, texts in listed}
    photos, problems = readable_photos(gold)
    for problem in problems:
        say(f"{problem}; going on without it")

    from polycaption.core.experiments._hbop import run_experiment
    from polycaption.viz._hbop_report import relevance_figure, tables

    outcome = run_experiment(
        {photo: gold[photo] for photo in photos if photo in gold},
        list(dict.fromkeys(arguments.methods)),
        journal,
        seed=arguments.seed,
        judge_name=arguments.judge,
    )
    for method, captions in outcome.captions.items():
        lines = (caption_line(photo, captions=own) + "\n" for photo, own in captions.items())
        write_text(out / "captions" / f"{method}.jsonl", "".join(lines))
    write_json(out / "results.json", outcome.results)
    with staged(out / "figure3.png") as scratch:
        relevance_figure(outcome.results).savefig(scratch, dpi=110)
    report = tables(outcome.results)
    write_text(out / "tables.md", report)
    print(report)
    return int(bool(problems))
