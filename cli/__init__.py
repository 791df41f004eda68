"""The `polycaption` command: arguments in, engine called, files out. Its flags are public, its Python is not."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from polycaption.cli._arguments import parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)

    from polycaption.cli._machines import machines
    from polycaption.cli._terminal import ProgressBars, say
    from polycaption.core._errors import PolycaptionError, cause, is_full_gpu
    from polycaption.core._progress import reporting

    try:
        with ProgressBars() as bars, reporting(bars), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: say(f"warning: {message}")
            # Each command imports its own part of the engine, so that --help and mistakes answer at once.
            with machines(arguments):
                return import_module(f"polycaption.cli._{arguments.command}").run(arguments)
    except PolycaptionError as error:
        say(str(error))
    except BrokenPipeError:  # the reader, `head` say, has all it wants
        sys.stdout = None
    except OSError as error:
        say(f"{error.filename}: {cause(error)}" if error.filename else cause(error))
    except RuntimeError as error:
        if not is_full_gpu(error):
            raise
        say(cause(error))
    except KeyboardInterrupt:
        say("interrupted")
        return 130
    return 1
