"""polycaption app"""

from argparse import Namespace

from polycaption.cli._inputs import Inputs
from polycaption.core._errors import PolycaptionError


def run(arguments: Namespace) -> int:
    photos = Inputs("playing").photos([arguments.images]) if arguments.images else []
    runs = [arguments.run] if arguments.run else []
    for folders, file in (
        (arguments.agents, "agent.json"),
        (runs, "events.jsonl"),
        (arguments.results, "results.json"),
    ):
        if lacking := [folder for folder in folders if not (folder / file).is_file()]:
            raise PolycaptionError(f"{lacking[0]}: not a folder with {file}")

    from polycaption.viz._page import page, serve
    from polycaption.viz._visitors import Offer

    offer = Offer(photos, arguments.agents, arguments.run, arguments.results)
    serve(page(offer), arguments.host, arguments.port, browser=not arguments.no_browser)
    return 0
