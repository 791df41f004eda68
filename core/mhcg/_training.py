"""What every training loop here shares: seeded weights, LoRA, batches and the optimiser's schedule."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import peft
import torch
from torch import nn

from polycaption.core import _processes
from polycaption.core._device import seeded
from polycaption.core._hub import copy_sharing_frozen
from polycaption.core._progress import track
from polycaption.core.mhcg._checkpoint import Checkpoint


def with_lora(base: nn.Module, layers: list[str], rank: int, alpha: float, *, transposed: bool = False) -> nn.Module:
    """Frozen `base` with LoRA on `layers`, in a module tree of its own.

    peft's active adapter belongs to a whole tree. With one tree an adapter, nobody can see another's.
    """
    config = peft.LoraConfig(r=rank, lora_alpha=alpha, target_modules=layers, fan_in_fan_out=transposed)
    adapted = peft.inject_adapter_in_model(config, copy_sharing_frozen(base)).eval()
    for parameter in adapted.parameters():
        if parameter.requires_grad:  # peft gives it the precision of the layer that it adapts
            parameter.data = parameter.data.float()
    return adapted


@contextmanager
def dropping_out(module: nn.Module, share: float, generator: torch.Generator) -> Iterator[None]:
    """Dropout on the inputs of `module`'s LoRA. peft's own would draw from the generator that all visitors share."""
    if share:  # processes draw for different numbers of rows, and the game's generator must stay the same in all
        generator = seeded(int(torch.randint(2**62, (), generator=generator)))

    def drop(_: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        (x,) = inputs
        return x * (torch.rand(x.shape, generator=generator) >= share).to(x.device) / (1 - share)

    factors = [part for name, part in module.named_modules() if share and name.endswith("lora_A.default")]
    hooks = [factor.register_forward_pre_hook(drop) for factor in factors]
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()


def initialise(module: nn.Module, generator: torch.Generator) -> None:
    """Draw the weights that can learn from `generator`. LoRA's second factor starts at zero, as do biases."""
    for name, parameter in module.named_parameters():
        if parameter.requires_grad:
            bound = 0 if parameter.ndim < 2 or "lora_B" in name else parameter.shape[1] ** -0.5
            parameter.data.copy_((2 * torch.rand(parameter.shape, generator=generator) - 1) * bound)


def own_weights(module: nn.Module) -> dict[str, torch.Tensor]:
    """The parameters that can learn, by name: all that has to be stored of a module built on a frozen model."""
    return {name: parameter.data for name, parameter in module.named_parameters() if parameter.requires_grad}


def jittered(z: torch.Tensor, noise: float, generator: torch.Generator) -> torch.Tensor:
    """Noise keeps a decoder from learning a few hundred latents by heart."""
    return z + noise * torch.randn(z.shape, generator=generator).to(z.device)


def batches(lengths: Sequence[int], size: int, epochs: int, generator: torch.Generator) -> list[list[int]]:
    """Shuffled indices for `epochs` passes. A batch holds captions of like length, since padding costs as words do."""
    result = []
    for _ in range(epochs):
        order = torch.randperm(len(lengths), generator=generator).tolist()
        pools = [sorted(order[i : i + 8 * size], key=lengths.__getitem__) for i in range(0, len(order), 8 * size)]
        epoch = [pool[i : i + size] for pool in pools for i in range(0, len(pool), size)]
        result += [epoch[i] for i in torch.randperm(len(epoch), generator=generator).tolist()]
    return result


def minimise(
    task: str,
    loss: Callable[[list[int]], torch.Tensor],
    parameters: Iterable[nn.Parameter],
    steps: list[list[int]],
    learning_rate: float,
    checkpoint: Checkpoint | None = None,
) -> float:
    """AdamW, a step a batch, warming up and then falling linearly. Returns the mean loss of the last quarter."""
    learning = [parameter for parameter in parameters if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learning, learning_rate)
    warm_up = max(1, len(steps) // 20)
    losses = checkpoint.restore(learning, optimiser) if checkpoint else []
    for step in track(task, range(len(losses), len(steps))):
        optimiser.param_groups[0]["lr"] = learning_rate * min((step + 1) / warm_up, 1 - step / len(steps))
        with torch.enable_grad():
            value = loss(steps[step])
            value.backward()
        _processes.average([value.detach(), *(p.grad for p in learning if p.grad is not None)])
        nn.utils.clip_grad_norm_(learning, 1.0)
        optimiser.step()
        optimiser.zero_grad()
        losses.append(value.item())
        if checkpoint:
            checkpoint.keep(learning, optimiser, losses)
    return float(torch.tensor(losses[-max(1, len(losses) // 4) :]).mean())
