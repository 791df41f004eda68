"""polycaption play"""

from argparse import Namespace

from tqdm import tqdm

from polycaption.cli._inputs import Inputs
from polycaption.core._files import require_unused


def run(arguments: Namespace) -> int:
    if not arguments.resume:
        require_unused(arguments.out, or_else="pass --resume")
    inputs = Inputs("playing")
    photos = inputs.photos([arguments.images])[: arguments.limit]

    from polycaption.core.mhcg._game import DEFAULT_AGENTS, Game
    from polycaption.core.mhcg._run import record

    options = ("rule", "temperature", "seed", "preset", "learn_images", "teacher")
    game = Game(photos, arguments.agents or DEFAULT_AGENTS, **{name: getattr(arguments, name) for name in options})
    for summary in record(game, arguments.rounds, arguments.out, resume=arguments.resume):
        for name, share in summary.acceptance.items():
            joint = summary.joint_log_likelihood[name]
            tqdm.write(f"round {summary.round}: {name} accepted {share:.0%}, joint log-likelihood {joint:.1f}")
    return inputs.status
