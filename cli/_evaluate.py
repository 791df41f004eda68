"""polycaption evaluate"""

from argparse import Namespace
from pathlib import Path

from polycaption.cli._inputs import Inputs
from polycaption.core._caption_files import locate, read_captions
from polycaption.core._errors import PolycaptionError
from polycaption.core._files import require_file_free
from polycaption.core._methods import TEXT_SCORES
from polycaption.core.experiments._journal import VERSION, write_json


def run(arguments: Namespace) -> int:
    if arguments.out:
        require_file_free(arguments.out, overwrite=arguments.overwrite)
    inputs = Inputs()
    files = {
        name: _first_captions(Path(name), arguments.images) for name in arguments.captioners if Path(name).is_file()
    }
    gold = inputs.captioned(arguments.images, arguments.captions, arguments.split) if arguments.captions else None
    photos = list(gold or inputs.photos([arguments.images]))
    for name, own in files.items():
        if not (photos := [photo for photo in photos if photo.resolve() in own]):
            raise PolycaptionError(f"{name}: has a caption for none of the photos to score in {arguments.images}")
    photos = photos[: arguments.limit]

    from polycaption.core.metrics._categories import synonyms
    from polycaption.core.metrics._evaluation import Labels, Scorer, category_scores
    from polycaption.core.mhcg._store import load_agent
    from polycaption.viz._tables import score_table

    labels = Labels.read(arguments.instances, photos) if arguments.instances else None
    corpus = read_captions(arguments.synonyms_from) if arguments.synonyms_from else gold or {}
    agents = {name: load_agent(name) for name in arguments.captioners if name not in files}
    systems = {
        name: agents[name].best_captions(photos)
        if name in agents
        else [files[name][photo.resolve()] for photo in photos]
        for name in arguments.captioners
    }
    scores: dict[str, dict[str, dict[str, object]]] = {name: {} for name in systems}
    if labels:
        words = synonyms(labels.categories, [text for texts in corpus.values() for text in texts])
        for name, captions in systems.items():
            scores[name] |= category_scores(labels.counts(captions, words), arguments.seed)
    references = [gold[photo] for photo in photos] if gold else None
    scorer = Scorer(photos, references, arguments.seed, arguments.bert_model, arguments.pac_weights)
    for score in arguments.scores or (() if labels and not gold else TEXT_SCORES):
        for name, value in scorer.score(score, systems).items():
            scores[name][score] = value
    if arguments.out:
        write_json(arguments.out, {"version": VERSION, "photos": len(photos), "scores": scores})
    print(score_table(f"on {len(photos)} photos", scores))
    return inputs.status


def _first_captions(path: Path, images: Path) -> dict[Path, str]:
    captions = read_captions(path)
    return {photo.resolve(): captions[name][0] for name, photo in locate(images, captions).items()}
