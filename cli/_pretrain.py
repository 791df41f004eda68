"""polycaption pretrain"""

from argparse import Namespace

from polycaption.cli._inputs import Inputs
from polycaption.core._errors import PolycaptionError
from polycaption.core._files import drop_scratch, require_unused


def run(arguments: Namespace) -> int:
    out = arguments.out.resolve()
    unfinished = out.with_name(f".{out.name}.resume")
    if arguments.resume and (out / "agent.json").exists():
        unfinished.unlink(missing_ok=True)
        print(f"{arguments.out}: is trained already")
        return 0
    require_unused(arguments.out)
    if unfinished.exists() and not arguments.resume:
        raise PolycaptionError(f"{arguments.out}: its training is unfinished; pass --resume, or remove {unfinished}")
    inputs = Inputs("training")
    captioned = inputs.captioned(arguments.images, arguments.captions, arguments.split, arguments.limit)

    from polycaption.core import _processes
    from polycaption.core._hub import DISTILGPT2, SIGLIP
    from polycaption.core.mhcg._pretrain import pretrain
    from polycaption.core.mhcg._store import save_agent

    agent = pretrain(
        out.name,
        captioned,
        epochs=arguments.epochs,
        seed=arguments.seed,
        distilled_text=not arguments.full_text_tower,
        image_backbone=arguments.backbone or SIGLIP,
        decoder=arguments.decoder or DISTILGPT2,
        keep_in=unfinished,
    )
    if _processes.is_first():
        save_agent(agent, out)
        unfinished.unlink(missing_ok=True)
        drop_scratch(unfinished)
        drop_scratch(out)
        print(f"{arguments.out}: trained on {len(captioned)} photos, to a loss of {agent.history[-1]['loss']} a token")
    return inputs.status
