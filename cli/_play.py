"""polycaption play"""

from argparse import Namespace

from tqdm import tqdm

from polycaption.cli._terminal import say
from polycaption.core._files import require_unused
from polycaption.core._photos import readable_photos


def run(arguments: Namespace) -> int:
    require_unused(arguments.out)
    photos, problems = readable_photos([arguments.images])

    from polycaption.core.mhcg._game import DEFAULT_AGENTS, Game
    from polycaption.core.mhcg._run import record

    agents = arguments.agents or DEFAULT_AGENTS
    game = Game(photos, agents, rule=arguments.rule, temperature=arguments.temperature, seed=arguments.seed)
    for problem in problems:
        say(f"{problem}; playing without it")
    for summary in record(game, arguments.rounds, arguments.out):
        for name, share in summary.acceptance.items():
            joint = summary.joint_log_likelihood[name]
            tqdm.write(f"round {summary.round}: {name} accepted {share:.0%}, joint log-likelihood {joint:.1f}")
    return int(bool(problems))
