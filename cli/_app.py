"""polycaption app"""

from argparse import Namespace

from polycaption.cli._terminal import say
from polycaption.core._photos import readable_photos


def run(arguments: Namespace) -> int:
    photos, problems = readable_photos([arguments.images]) if arguments.images else ([], [])
    for problem in problems:
        say(f"{problem}; playing without it")

    from polycaption.viz._page import page, serve

    serve(page(photos), arguments.host, arguments.port, browser=not arguments.no_browser)
    return 0
