"""Agents on disk: a folder with agent.json and weights.safetensors. Nothing in it can run code."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import BaseModel, Field, NonNegativeInt
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from polycaption.core._device import device, seeded
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import checked, read_json, require_unused, staged
from polycaption.core._photos import Location
from polycaption.core.mhcg._agent import Agent, Memory, Networks
from polycaption.core.mhcg._names import Names
from polycaption.core.mhcg._settings import Architecture
from polycaption.core.mhcg._training import own_weights

_FORMAT, _VERSION = "polycaption-agent", 3
_LATENTS, _LOOKS, _VOCABULARY = "memory.latents", "names.looks", "decoder.vocabulary"
_MOST_REMEMBERED = 5000  # as in the authors' code
_SHIPPED = Path(str(files("polycaption.checkpoints")))


class _Header(BaseModel):
    format: str = Field(pattern=f"^{_FORMAT}$")
    version: int


class _Manifest(_Header):
    architecture: Architecture
    history: tuple[dict[str, Any], ...]
    memory_captions: tuple[str, ...] = Field(min_length=1)
    memory_heard: NonNegativeInt = 0
    names: dict[str, Annotated[int, Field(gt=0, le=2**24)]] = {}


def shipped_agents() -> list[str]:
    return sorted(file.parent.name for file in _SHIPPED.glob("*/agent.json"))


def load_agent(agent: Location) -> Agent:
    """A shipped agent by its name, or the one in a folder, named after the folder."""
    folder, manifest = _manifest(agent)
    networks = Networks(manifest.architecture)
    latents, names = _load_weights(folder / "weights.safetensors", networks, manifest)
    memory = Memory(latents, manifest.memory_captions, manifest.memory_heard)
    return Agent(folder.resolve().name, manifest.architecture, networks, memory, manifest.history, names=names)


def architecture_of(agent: Location) -> Architecture:
    """Without loading any model."""
    return _manifest(agent)[1].architecture


def _manifest(agent: Location) -> tuple[Path, _Manifest]:
    folder = _SHIPPED / agent if agent in shipped_agents() else Path(agent)
    path = folder / "agent.json"
    if not path.is_file():
        shipped = ", ".join(shipped_agents())
        raise PolycaptionError(f"unknown agent '{agent}': give a shipped one ({shipped}) or a folder with agent.json")
    content = read_json(path)
    if (version := checked(content, _Header, path, "an agent").version) > _VERSION:
        raise PolycaptionError(f"{path}: has format version {version}; upgrade Polycaption to open it")
    return folder, checked(content, _Manifest, path, "an agent")


def _load_weights(path: Path, networks: Networks, manifest: _Manifest) -> tuple[torch.Tensor, Names | None]:
    """Fill `networks` from the file, and return the buffer's latents and the names."""
    try:
        stored = load_file(path)
    except (OSError, SafetensorError) as error:
        raise PolycaptionError(f"{path}: cannot be read ({cause(error)})") from error
    if manifest.version == 1:  # which had no image decoder. Latents are close to observations, so a plain one fits.
        networks.image_decoder.start(seeded(0))
        stored |= networks.image_decoder.state_dict(prefix="image_decoder.")

    def rows(name: str, count: int) -> torch.Tensor:
        return _like(stored, name, (count, manifest.architecture.dim)).float().to(device())

    try:
        fill(networks, stored)
        names = Names(manifest.names, rows(_LOOKS, len(manifest.names))) if manifest.names else None
        return rows(_LATENTS, len(manifest.memory_captions)), names
    except LookupError as error:
        raise PolycaptionError(f"{path}: does not belong to the agent.json beside it ({cause(error)})") from error


def fill(networks: Networks, stored: dict[str, torch.Tensor]) -> None:
    """Raises LookupError if a tensor is missing or does not fit."""
    vocabulary = stored.get(_VOCABULARY, torch.empty(0)).flatten().long()
    tokens = len(networks.decoder.language.say)
    if not 0 < len(vocabulary) <= tokens or not 0 <= vocabulary.min() <= vocabulary.max() < tokens:
        raise LookupError(f"{_VOCABULARY} differs")
    networks.decoder.vocabulary = torch.empty_like(vocabulary, device=device())
    for name, target in network_tensors(networks).items():
        target.copy_(_like(stored, name, target.shape))


def _like(stored: dict[str, torch.Tensor], name: str, shape: tuple[int, ...]) -> torch.Tensor:
    if name not in stored or stored[name].shape != shape:
        raise LookupError(f"{name} differs")
    if not stored[name].float().isfinite().all():
        raise LookupError(f"{name} holds values that are not numbers")
    return stored[name]


def save_agent(agent: Agent, folder: Location) -> None:
    """Write the agent to a new folder, whole or not at all. Weights are kept in half precision."""
    folder = Path(folder)
    require_unused(folder)
    memory = _whole_memory(agent)
    manifest = _Manifest(
        format=_FORMAT,
        version=_VERSION,
        architecture=agent.architecture,
        history=agent.history,
        memory_captions=memory.captions,
        memory_heard=memory.heard,
        names=agent.names.counts if agent.names else {},
    )
    looks = {_LOOKS: agent.names.looks} if agent.names else {}
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in {**network_tensors(agent.networks), _LATENTS: memory.latents, **looks}.items()
    }
    with staged(folder) as scratch:
        scratch.mkdir()
        (scratch / "agent.json").write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        (scratch / "weights.safetensors").write_bytes(save(tensors))


def _whole_memory(agent: Agent) -> Memory:
    """With what it holds from its game, which a later game must not make it forget either."""
    parts = [part for part in (agent.memory, agent.held) if part]
    captions = [caption for part in parts for caption in part.captions]
    kept = torch.linspace(0, len(captions) - 1, min(len(captions), _MOST_REMEMBERED)).round().long().tolist()
    heard = sum(i >= len(agent.memory.captions) - agent.memory.heard for i in kept)
    return Memory(torch.cat([part.latents for part in parts])[kept], tuple(captions[i] for i in kept), heard)


def network_tensors(networks: Networks) -> dict[str, torch.Tensor]:
    """All that is an agent's own, by name. Writing to these tensors changes the networks."""
    buffers = {name: buffer for name, buffer in networks.named_buffers() if not name.startswith("decoder.model.")}
    return {**own_weights(networks), **buffers}
