"""polycaption split"""

from argparse import Namespace

from polycaption.core.mhcg._split import split_dataset


def run(arguments: Namespace) -> int:
    counts = split_dataset(
        arguments.instances,
        arguments.captions,
        arguments.out,
        paper_sets=arguments.paper_sets,
        common=arguments.common,
        hold_out=arguments.hold_out,
        count=arguments.sides,
    )
    for name, count in counts.items():
        print(f"{arguments.out / name}.json: {count} photos")
    return 0
