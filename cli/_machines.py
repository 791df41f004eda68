"""Where a command runs: --device, --ray, and a launcher's several processes."""

import os
from argparse import Namespace
from contextlib import AbstractContextManager, nullcontext

from polycaption.core import _cluster
from polycaption.core._errors import PolycaptionError


def machines(arguments: Namespace) -> AbstractContextManager[None]:
    name, address = getattr(arguments, "device", None), getattr(arguments, "ray", None)
    if name:
        from polycaption.core._device import device

        os.environ["POLYCAPTION_DEVICE"] = name
        device()
    if int(os.environ.get("WORLD_SIZE", 1)) > 1:
        if arguments.command not in ("pretrain", "play") or address:
            raise PolycaptionError("only pretrain and play run in several processes, and then without --ray")
        from polycaption.core import _processes

        _processes.count()  # which gives each its GPU, before any model is loaded
    return _cluster.joining(address) if address else nullcontext()
