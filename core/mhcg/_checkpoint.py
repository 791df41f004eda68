"""A training loop's state, kept now and then so that a killed one can go on exactly."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from polycaption.core import _processes
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import staged

_VERSION = 1
_EVERY = 60  # seconds


class Checkpoint:
    def __init__(self, path: Path, key: str, generator: torch.Generator) -> None:
        """`key` stands for all that the training depends on."""
        self._path, self._key, self._generator = path, key, generator
        self._saved = time.monotonic()
        self._tensors: dict[str, torch.Tensor] = {}
        self._losses: list[float] = []
        if path.exists():
            self._read()

    def _read(self) -> None:
        try:
            with safe_open(self._path, "pt") as file:
                about = json.loads((file.metadata() or {})["training"])
                self._tensors = {name: file.get_tensor(name) for name in list(file.keys())}
            if about["version"] > _VERSION:
                raise PolycaptionError(f"{self._path}: has format version {about['version']}; upgrade Polycaption")
            if about["key"] != self._key:
                raise PolycaptionError(f"{self._path}: was begun with other data or settings; remove it to start anew")
            self._losses = about["losses"]
        except (SafetensorError, LookupError, ValueError) as error:
            raise PolycaptionError(f"{self._path}: is damaged ({cause(error)}); remove it to start anew") from error

    def restore(self, parameters: Sequence[torch.Tensor], optimiser: torch.optim.Optimizer) -> list[float]:
        """Returns the loss of each step that is done."""
        if tensors := self._tensors:
            self._generator.set_state(tensors["generator"])
            for place, parameter in enumerate(parameters):
                parameter.data.copy_(tensors[f"{place}"])
            names = ("step", "exp_avg", "exp_avg_sq")
            state = {place: {name: tensors[f"{place}/{name}"] for name in names} for place in range(len(parameters))}
            optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return self._losses

    def keep(self, parameters: Sequence[torch.Tensor], optimiser: torch.optim.Optimizer, losses: list[float]) -> None:
        if time.monotonic() - self._saved < _EVERY or not _processes.is_first():
            return
        tensors = {"generator": self._generator.get_state()}
        for place, parameter in enumerate(parameters):
            tensors |= {
                f"{place}": parameter.data,
                **{f"{place}/{n}": t for n, t in optimiser.state[parameter].items()},
            }
        about = json.dumps({"version": _VERSION, "key": self._key, "losses": losses})
        with staged(self._path) as scratch:
            scratch.write_bytes(save({name: t.cpu().contiguous() for name, t in tensors.items()}, {"training": about}))
        self._saved = time.monotonic()
