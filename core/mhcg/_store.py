"""Agents on disk: a folder with agent.json and weights.safetensors. Nothing in it can run code."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel, Field
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from polycaption.core._device import device
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._files import checked, read_json, require_unused, staged
from polycaption.core._photos import Location
from polycaption.core.mhcg._agent import Agent, Memory, Networks
from polycaption.core.mhcg._settings import Architecture
from polycaption.core.mhcg._training import own_weights

_FORMAT, _VERSION = "polycaption-agent", 1
_LATENTS, _VOCABULARY = "memory.latents", "decoder.vocabulary"
_SHIPPED = Path(str(files("polycaption.checkpoints")))


class _Header(BaseModel):
    format: str = Field(pattern=f"^{_FORMAT}$")
    version: int


class _Manifest(_Header):
    architecture: Architecture
    history: tuple[dict[str, Any], ...]
    memory_captions: tuple[str, ...] = Field(min_length=1)


def shipped_agents() -> list[str]:
    return sorted(file.parent.name for file in _SHIPPED.glob("*/agent.json"))


def load_agent(agent: Location) -> Agent:
    """A shipped agent by its name, or the one in a folder, named after the folder."""
    folder = _SHIPPED / agent if agent in shipped_agents() else Path(agent)
    path = folder / "agent.json"
    if not path.is_file():
        shipped = ", ".join(shipped_agents())
        raise PolycaptionError(f"unknown agent '{agent}': give a shipped one ({shipped}) or a folder with agent.json")
    content = read_json(path)
    if (version := checked(content, _Header, path, "an agent").version) > _VERSION:
        raise PolycaptionError(f"{path}: has format version {version}; upgrade Polycaption to open it")
    manifest = checked(content, _Manifest, path, "an agent")
    networks = Networks(manifest.architecture)
    latents = _load_weights(folder / "weights.safetensors", networks, manifest)
    memory = Memory(latents, manifest.memory_captions)
    return Agent(folder.resolve().name, manifest.architecture, networks, memory, manifest.history)


def _load_weights(path: Path, networks: Networks, manifest: _Manifest) -> torch.Tensor:
    """Fill `networks` from the file, and return the buffer's latents."""
    try:
        stored = load_file(path)
    except (OSError, SafetensorError) as error:
        raise PolycaptionError(f"{path}: cannot be read ({cause(error)})") from error
    if _VOCABULARY in stored:
        networks.decoder.vocabulary = torch.empty_like(stored[_VOCABULARY], device=device())
    latents = torch.empty(len(manifest.memory_captions), manifest.architecture.dim, device=device())
    for name, target in _tensors(networks, latents).items():
        if name not in stored or stored[name].shape != target.shape:
            raise PolycaptionError(f"{path}: does not belong to the agent.json beside it ({name} differs)")
        target.copy_(stored[name])
    return latents


def save_agent(agent: Agent, folder: Location) -> None:
    """Write the agent to a new folder, whole or not at all. Weights are kept in half precision."""
    folder = Path(folder)
    require_unused(folder)
    manifest = _Manifest(
        format=_FORMAT,
        version=_VERSION,
        architecture=agent.architecture,
        history=agent.history,
        memory_captions=agent.memory.captions,
    )
    tensors = {
        name: (tensor.half() if tensor.ndim > 1 else tensor).cpu().contiguous()
        for name, tensor in _tensors(agent.networks, agent.memory.latents).items()
    }
    with staged(folder) as scratch:
        scratch.mkdir()
        (scratch / "agent.json").write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        (scratch / "weights.safetensors").write_bytes(save(tensors))


def _tensors(networks: Networks, latents: torch.Tensor) -> dict[str, torch.Tensor]:
    buffers = {name: buffer for name, buffer in networks.named_buffers() if not name.startswith("decoder.model.")}
    return {**own_weights(networks), **buffers, _LATENTS: latents}
