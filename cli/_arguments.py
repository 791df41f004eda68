"""Every command's flags."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from polycaption.core._methods import (
    ABLATIONS,
    BASELINES,
    BERT_MODEL,
    COMPARED,
    DEFAULT_METHOD,
    METHODS,
    OTHER_PADDINGS,
    TEXT_SCORES,
)

_CAPTION_FILES = "COCO or Karpathy JSON, JSON Lines, a table, or a folder with a .txt beside each photo"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see --help)\n")


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of 1 or more")
    return int(text)


def _port(text: str) -> int:
    if _count(text) > 65535:
        raise argparse.ArgumentTypeError(f"'{text}' is not a port from 1 to 65535")
    return int(text)


def _box(text: str) -> list[float]:
    try:
        x0, y0, x1, y1 = map(float, text.strip("[]() ").split(","))
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not four numbers with commas between them") from None
    return [x0, y0, x1, y1]


def _game_flags(add: Callable[..., object]) -> None:
    add("--rounds", type=_count, default=2, metavar="N", help="default: %(default)s")
    add("--limit", type=_count, metavar="N", help="play on only the first N photos of a folder")
    add(
        "--preset",
        choices=["default", "fluent", "paper"],
        default="default",
        help="paper: Table 2's settings, no lexicon or recall; fluent is the same as default",
    )


def _score_flags(add: Callable[..., object], default: tuple[str, ...] | None) -> None:
    add(
        "--scores", nargs="+", choices=TEXT_SCORES, default=default, metavar="SCORE", help=f"of {' '.join(TEXT_SCORES)}"
    )
    add("--bert-model", default=BERT_MODEL, metavar="MODEL", help="for BERTScore (default: %(default)s)")
    add("--pac-weights", type=Path, metavar="FILE.pth", help="PAC-S's own clip_ViT-B-32.pth")


def parser() -> argparse.ArgumentParser:
    root = _Parser(prog="polycaption", description="Captioning games (MHCG) and captions of a photo's regions (HBoP).")
    commands = root.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(
        name: str, summary: str, *, seeded: bool = False, models: bool = True, ray: bool = False, under: Any = commands
    ) -> argparse.ArgumentParser:
        # No abbreviations: one that works today would break when a later flag shares its beginning.
        sub = under.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if seeded:
            sub.add_argument("--seed", type=int, default=0, metavar="N", help="the same seed gives the same result")
        if models:
            sub.add_argument("--device", help="cpu, cuda, cuda:1 or mps (default: the best that there is)")
        if ray:
            sub.add_argument("--ray", metavar="ADDRESS", help="spread the photos over this Ray cluster")
        return sub

    add = command("app", "Open the explorer in a browser").add_argument
    add("--host", default="127.0.0.1", help="address to listen on (default: %(default)s)")
    add("--port", type=_port, default=7860, help="port to listen on (default: %(default)s)")
    add("--images", type=Path, metavar="DIR", help="photos for the game (default: the samples)")
    add("--agents", nargs="+", type=Path, default=[], metavar="AGENT", help="folders to offer beside the shipped ones")
    add("--run", type=Path, metavar="RUN", help="open on a replay of this run")
    add("--results", nargs="+", type=Path, default=[], metavar="DIR", help="experiments to show beside ours")
    add("--no-browser", action="store_true", help="only print the address")

    add = command("caption", "Caption photos, a line of JSON for each", seeded=True, ray=True).add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="a photo or a folder")
    methods = "; ".join(f"{name}: {summary}" for name, summary in METHODS.items())
    add("--method", choices=METHODS, help=f"{methods} (default: {DEFAULT_METHOD})")
    add("--agent", help="caption with an agent of the game instead: a shipped name or a folder")
    add("-n", type=_count, help="captions a photo (default: 5, and 1 for a box)")
    add("--box", type=_box, metavar="X0,Y0,X1,Y1", help="caption only this region, in pixels of the upright photo")
    add("--every-region", action="store_true", help="caption each region, and tag the fine ones, instead of -n")
    add("--out", type=Path, metavar="FILE", help="a new file to write to (default: standard output)")
    formats = "coco: its results format; txt: a file beside each photo (default: csv for a .csv, else jsonl)"
    add("--format", choices=["jsonl", "csv", "coco", "txt"], help=formats)
    add("--overwrite", action="store_true", help="replace what exists")
    add("--resume", action="store_true", help="caption only the photos that are not done yet")

    add = command("explain", "Show where in a photo a caption or a word points").add_argument
    add("image", type=Path, metavar="IMAGE")
    add("--text", required=True, help="the caption")
    add("--word", help="one word or phrase of it")
    add("--out", type=Path, required=True, metavar="FILE.png|FILE.npy", help="an overlay, or the heat map as an array")
    add("--overwrite", action="store_true", help="replace --out if it exists")

    add = command("play", "Play the captioning game and save what the agents learn", seeded=True, ray=True).add_argument
    add("--images", type=Path, required=True, metavar="DIR", help="the photos to talk about")
    add("--agents", nargs="+", metavar="AGENT", help="shipped names or folders (default: coco-a coco-b)")
    add("--teacher", choices=["blip", "hbop"], help="one more speaker, which never listens; one agent is then enough")
    _game_flags(add)
    add("--learn-images", action="store_true", help="let the image encoder and decoder learn too")
    add("--rule", choices=["mh", "always", "never"], default="mh", help="when to accept (default: mh, equation 3)")
    add("--temperature", type=float, default=1.0, metavar="T", help="divides the log-ratio (default: 1, the paper's)")
    add("--out", type=Path, required=True, metavar="RUN", help="a new folder for events.jsonl and agents/")
    add("--resume", action="store_true", help="go on with the game in --out, from its last finished round")

    add = command("split", "Divide a COCO-format dataset into sides that share no category", models=False).add_argument
    add("--instances", type=Path, required=True, metavar="FILE.json", help="COCO object labels")
    add("--captions", type=Path, required=True, metavar="FILE.json", help="COCO captions")
    add("--sides", type=_count, default=2, metavar="N", help="default: %(default)s")
    add("--paper-sets", action="store_true", help="use the paper's two sets of categories instead of balancing")
    add("--common", default="person", metavar="NAME", help="the category that both get (default: person; '' for none)")
    add("--hold-out", type=float, default=0.0, metavar="SHARE", help="share of photos to set aside (default: 0)")
    add("--out", type=Path, required=True, metavar="DIR", help="a new folder for a.json, b.json and the rest")

    add = command("pretrain", "Train an agent from photos and captions", seeded=True, ray=True).add_argument
    add("--images", type=Path, required=True, metavar="DIR", help="the folder that the captions' file names are in")
    add("--captions", type=Path, metavar="FILE", help=f"{_CAPTION_FILES} (default: the captions in --images)")
    add("--split", metavar="NAME", help="of a Karpathy file, such as train (default: all)")
    add("--limit", type=_count, metavar="N", help="only the first N photos")
    add("--backbone", metavar="MODEL", help="a SigLIP model on Hugging Face, or open_clip:ARCHITECTURE:WEIGHTS")
    add("--decoder", metavar="MODEL", help="a causal language model on Hugging Face (default: distilgpt2)")
    add("--epochs", type=_count, default=4, metavar="N", help="of the text decoder (default: %(default)s)")
    add("--full-text-tower", action="store_true", help="judge with SigLIP's own text tower: slower, but not only COCO")
    add("--out", type=Path, required=True, metavar="AGENT", help="a new folder for the agent")
    add("--resume", action="store_true", help="go on with an interrupted training")

    data = command("data", "Datasets", models=False).add_subparsers(dest="verb", required=True, metavar="VERB")
    add = command("get", "Fetch COCO 2017; asked again, it goes on", models=False, under=data).add_argument
    add("dataset", nargs="?", choices=["coco"], default="coco")
    add("--split", choices=["val2017", "train2017"], default="val2017", help="0.8 or 19 GB (default: %(default)s)")
    add("--sample", type=_count, metavar="N", help="only N photos, of a fixed shuffled order")
    add(
        "--skip", type=_count, default=0, metavar="N", help="leave out the first N of that order, to keep samples apart"
    )
    add("--out", type=Path, required=True, metavar="DIR", help="a folder for images/, captions.json and instances.json")

    add = command("evaluate", "Score agents or caption files on the same photos", seeded=True, ray=True).add_argument
    add("captioners", nargs="+", metavar="AGENT|FILE", help="of a file, each photo's first caption counts")
    add("--images", type=Path, required=True, metavar="DIR", help="the photos")
    add("--instances", type=Path, metavar="FILE.json", help="COCO object labels, for the category scores")
    add("--captions", type=Path, metavar="FILE", help=f"gold captions: {_CAPTION_FILES}")
    add("--split", metavar="NAME", help="of a Karpathy file, such as test (default: all)")
    add("--synonyms-from", type=Path, metavar="FILE", help="captions to find synonyms in (default: the gold ones)")
    add("--limit", type=_count, metavar="N", help="only the first N photos")
    _score_flags(add, None)
    add("--out", type=Path, metavar="FILE.json", help="a new file for the scores")
    add("--overwrite", action="store_true", help="replace --out if it exists")

    experiments = command("experiment", "Run one of the papers' experiments", models=False).add_subparsers(
        dest="experiment", required=True, metavar="NAME"
    )

    def experiment(name: str, summary: str) -> Callable[..., object]:
        add = command(name, summary, seeded=True, ray=name != "hbop", under=experiments).add_argument
        add("--out", type=Path, required=True, metavar="DIR", help="a new folder for the tables, figure and captions")
        add("--resume", action="store_true", help="go on with the experiment in --out; rows or scores may be added")
        return add

    _hbop_flags(experiment("hbop", "HBoP's Tables 1 and 2 and Figure 3"))
    _datasets_flags(experiment("datasets", "MHCG between agents of two datasets: Figure 2, Tables 3 and 4"))
    _categories_flags(experiment("categories", "MHCG and its baselines on a split of categories: Table 7, Figure 3"))
    return root


def _hbop_flags(add: Callable[..., object]) -> None:
    add("--images", type=Path, required=True, metavar="DIR", help="the folder that the captions' file names are in")
    add("--captions", type=Path, required=True, metavar="FILE", help=_CAPTION_FILES)
    add("--split", metavar="NAME", help="of a Karpathy file, such as test (default: all)")
    add("--limit", type=_count, metavar="N", help="only the first N photos")
    rows = f"default: {' '.join(COMPARED)}; also {' '.join(OTHER_PADDINGS)}"
    add("--methods", nargs="+", choices=COMPARED + OTHER_PADDINGS, default=COMPARED, metavar="METHOD", help=rows)
    add("--judge", metavar="MODEL", help="an instruction model for Table 2: a folder, or a name on Hugging Face")


def _datasets_flags(add: Callable[..., object]) -> None:
    add("--agents", nargs=2, required=True, metavar="AGENT", help="one trained on each dataset")
    add("--images", nargs="+", type=Path, required=True, metavar="DIR", help="the photos to play on")
    _game_flags(add)
    test = "a dataset's name, photos and gold captions; once for each agent, in order"
    add("--test", nargs=3, action="append", required=True, metavar=("NAME", "DIR", "FILE"), help=test)
    add("--test-limit", type=_count, metavar="N", help="score only the first N photos of each")
    _score_flags(add, TEXT_SCORES)


def _categories_flags(add: Callable[..., object]) -> None:
    add("--agents", nargs=2, default=["coco-a", "coco-b"], metavar="AGENT", help="default: coco-a coco-b")
    add("--topline", default="coco-all", metavar="AGENT", help="one trained on everything (default: %(default)s)")
    add("--sides", type=Path, metavar="FILE.json", help="their split's categories.json (default: the paper's sets)")
    add("--images", nargs="+", type=Path, required=True, metavar="DIR", help="the photos to play on")
    _game_flags(add)
    for name, use in (("--test", "score on"), ("--tune", "tune the baselines on")):
        add(name, nargs=2, type=Path, required=True, metavar=("DIR", "FILE.json"), help=f"photos and labels to {use}")
    add("--tune-limit", type=_count, default=300, metavar="N", help="photos to tune on (default: %(default)s)")
    add("--synonyms-from", type=Path, required=True, metavar="FILE", help="the training captions")
    rows = f"default: {' '.join(BASELINES)}"
    add("--baselines", nargs="*", choices=BASELINES, default=BASELINES, metavar="NAME", help=rows)
    add("--ablations", nargs="*", choices=ABLATIONS, default=[], metavar="NAME", help=f"of {' '.join(ABLATIONS)}")
