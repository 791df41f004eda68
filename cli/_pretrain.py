"""polycaption pretrain"""

from argparse import Namespace

from polycaption.cli._inputs import Inputs
from polycaption.core._files import require_unused


def run(arguments: Namespace) -> int:
    require_unused(arguments.out)
    inputs = Inputs("training")
    captioned = inputs.captioned(arguments.images, arguments.captions, arguments.split, arguments.limit)

    from polycaption.core._hub import DISTILGPT2, SIGLIP
    from polycaption.core.mhcg._pretrain import pretrain
    from polycaption.core.mhcg._store import save_agent

    agent = pretrain(
        arguments.out.name,
        captioned,
        epochs=arguments.epochs,
        seed=arguments.seed,
        distilled_text=not arguments.full_text_tower,
        image_backbone=arguments.backbone or SIGLIP,
        decoder=arguments.decoder or DISTILGPT2,
    )
    save_agent(agent, arguments.out)
    print(f"{arguments.out}: trained on {len(captioned)} photos, to a loss of {agent.history[-1]['loss']} a token")
    return inputs.status
