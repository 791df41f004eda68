"""Work on many photos, spread over a Ray cluster with Ray Data."""

import json
import logging
import math
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from polycaption.core._errors import PolycaptionError, cause

_THREADS, _MEMORY = 4, 6e9  # of a worker, at most
_joined = ContextVar("joined", default=False)

Maker = Callable[[], Callable[[str], Any]]
"""Called once in each worker. What it makes takes an item and returns something that JSON can hold."""


@contextmanager
def joining(address: str) -> Iterator[None]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray.data
    except ImportError as error:
        raise PolycaptionError("--ray needs Ray: pip install 'polycaption[ray]'") from error
    try:
        if port := (place := urlsplit(address if "//" in address else f"//{address}")).port:
            socket.create_connection((place.hostname, port), 10).close()  # Ray itself would keep trying for minutes
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise PolycaptionError(f"{address}: no Ray cluster answers there ({cause(error)})") from error
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars, context.execution_options.preserve_order = False, True
    token = _joined.set(True)
    try:
        yield
    finally:
        _joined.reset(token)
        ray.shutdown()


def is_joined() -> bool:
    return _joined.get()


class _Worker:
    def __init__(self, make: Maker, threads: int) -> None:
        import torch

        # The same in all, since a caption must not depend on which worker got its photo.
        torch.set_num_threads(threads)
        os.environ["POLYCAPTION_FLOAT32"] = "1"
        self._make = cache(make)  # not called here: Ray would keep restarting a worker that cannot start

    def __call__(self, row: dict[str, Any]) -> dict[str, str]:
        try:
            return {"answer": json.dumps({"result": self._make()(row["item"])})}
        except PolycaptionError as error:
            return {"answer": json.dumps({"error": str(error)})}


def mapped(make: Maker, items: Sequence[str], block: int) -> Iterator[Any]:
    """Each item's result, in order. Ray gives the `block` of items that a dead worker had to another."""
    import ray.data

    if not items:
        return
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"] and node["Resources"].get("CPU", 0) >= 1]
    if not (nodes := [node for node in nodes if node.get("GPU")] or nodes):
        raise PolycaptionError("the Ray cluster has no node with a CPU to work on")
    gpus, blocks = int("GPU" in nodes[0]), math.ceil(len(items) / block)
    threads = int(min(_THREADS, *(node["CPU"] // node.get("GPU", 1) or 1 for node in nodes)))
    memory = int(min(_MEMORY, *(node["memory"] / 2 for node in nodes)))
    room = sum(min(node["CPU"] // threads, node["memory"] // memory, node.get("GPU", math.inf)) for node in nodes)
    results = ray.data.from_items(list(items), override_num_blocks=blocks).map(
        _Worker,
        fn_constructor_args=(make, threads),
        compute=ray.data.ActorPoolStrategy(size=min(int(room), blocks)),
        num_cpus=threads,
        num_gpus=gpus,
        memory=memory,
    )
    for batch in results.iter_batches(batch_size=None, prefetch_batches=0):
        for answer in map(json.loads, batch["answer"]):
            if "error" in answer:
                raise PolycaptionError(f"on a worker: {answer['error']}")
            yield answer["result"]
