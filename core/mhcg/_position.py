"""All that a game between two rounds depends on, and the one file that keeps it exactly."""

import dataclasses
import json
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from polycaption.core._device import device
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import staged
from polycaption.core._hub import copy_sharing_frozen
from polycaption.core.mhcg._agent import Agent, Memory
from polycaption.core.mhcg._store import fill, network_tensors

_VERSION = 1


@dataclass
class Position:
    agents: dict[str, Agent]
    generator: torch.Generator
    round: int = 0
    held: dict[str, list[str]] = field(default_factory=dict)
    """By agent, a caption for each photo."""
    taught: list[list[str]] = field(default_factory=list)
    """The teacher's captions of each photo that it has looked at."""


def save_position(position: Position, path: Path) -> None:
    tensors, encoded = {"generator": position.generator.get_state()}, {}
    for name, agent in position.agents.items():
        assert agent.held
        tensors |= {f"{name}/{key}": tensor for key, tensor in network_tensors(agent.networks).items()}
        tensors[f"{name}/held"] = agent.held.latents
        # Embeddings made again, in other batches, would differ in their last digits.
        encoded[tower := agent.architecture.text_backbone] = list(agent.encoded)
        tensors[f"encoded/{tower}"] = torch.stack(list(agent.encoded.values()))
    rest = {
        "version": _VERSION,
        "round": position.round,
        "held": position.held,
        "taught": position.taught,
        "history": {name: agent.history for name, agent in position.agents.items()},
        "encoded": encoded,
    }
    tensors["rest"] = torch.frombuffer(bytearray(json.dumps(rest).encode()), dtype=torch.uint8)
    with staged(path) as scratch:
        scratch.write_bytes(save({key: tensor.cpu().clone().contiguous() for key, tensor in tensors.items()}))


def load_position(path: Path, first: Position) -> Position:
    """The position in `path`, of the game that began as `first`."""
    try:
        tensors = load(path.read_bytes())
        rest = json.loads(tensors["rest"].numpy().tobytes())
        if rest["version"] > _VERSION:
            raise PolycaptionError(f"{path}: has format version {rest['version']}; upgrade Polycaption to open it")
        encoded = {
            tower: dict(zip(texts, tensors[f"encoded/{tower}"], strict=True))
            for tower, texts in rest["encoded"].items()
        }
        agents = {}
        for name, agent in first.agents.items():
            history = tuple(rest["history"][name])
            if history[: -rest["round"]] != agent.history:
                raise PolycaptionError(f"{path}: the game was begun with another agent named {name}")
            networks = copy_sharing_frozen(agent.networks)
            fill(networks, {key.removeprefix(f"{name}/"): tensor for key, tensor in tensors.items()})
            agents[name] = dataclasses.replace(
                agent,
                networks=networks,
                history=history,
                before_game=agent.networks,
                held=Memory(tensors[f"{name}/held"].to(device()), tuple(rest["held"][name])),
                encoded=encoded[agent.architecture.text_backbone],
            )
        generator = torch.Generator().set_state(tensors["generator"])
        return Position(agents, generator, rest["round"], rest["held"], rest["taught"])
    except (SafetensorError, LookupError, ValueError) as error:
        raise PolycaptionError(f"{path}: is damaged ({cause(error)}); remove it to play from the start") from error
