"""polycaption pretrain"""

from argparse import Namespace

from polycaption.cli._terminal import say
from polycaption.core._caption_files import read_captions
from polycaption.core._files import require_unused
from polycaption.core._photos import readable_photos


def run(arguments: Namespace) -> int:
    require_unused(arguments.out)
    captions = {arguments.images / file: texts for file, texts in read_captions(arguments.captions).items()}
    photos, problems = readable_photos(captions)
    for problem in problems:
        say(f"{problem}; training without it")

    from polycaption.core.mhcg._pretrain import pretrain
    from polycaption.core.mhcg._store import save_agent

    agent = pretrain(
        arguments.out.name,
        {photo: texts for photo in photos if (texts := captions.get(photo))},
        epochs=arguments.epochs,
        seed=arguments.seed,
        distilled_text=not arguments.full_text_tower,
    )
    save_agent(agent, arguments.out)
    print(f"{arguments.out}: trained on {len(photos)} photos, to a loss of {agent.history[-1]['loss']} a token")
    return int(bool(problems))
