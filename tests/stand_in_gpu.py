"""A second device for machines that have none. It computes on the CPU, but refuses what a GPU would refuse."""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("ipu", 0)  # a name that torch knows and no library has a special path for
_TAKE_BOTH = {"__set__", "copy_", "backward", "device", "_parse_to", "_has_compatible_shallow_copy_type"}


def _tensors(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def _is_there(tensor):
    return getattr(tensor.untyped_storage(), "stands_in", False)


def _put_there(tree):
    for tensor in _tensors(tree):
        tensor.untyped_storage().stands_in = True
    return tree


def _names_it(device):
    return torch.device(device).type == DEVICE.type


def _moved(tensor, *args, **options):
    if args and isinstance(args[0], torch.Tensor):
        there, dtype = _is_there(args[0]), args[0].dtype
    else:
        device, dtype, *_ = torch._C._nn._parse_to(*args, **options)
        there = _names_it(device) if device else _is_there(tensor)
    moved = tensor.to(dtype or tensor.dtype, copy=there != _is_there(tensor))
    return _put_there(moved) if there else moved


class StandIn(TorchFunctionMode):
    calls = 0
    """Of functions on its tensors."""

    def __torch_function__(self, function, types, args=(), options=None):
        name, options = function.__name__, dict(options or {})
        if name in _TAKE_BOTH:
            return function(*args, **options)
        if name in ("to", "cpu"):
            return _moved(args[0], "cpu") if name == "cpu" else _moved(*args, **options)
        given = _tensors((args, options))
        if there := any(map(_is_there, given)):
            self.calls += 1
            if name == "__get__" and (attribute := function.__self__.__name__) in ("device", "is_cpu"):
                return DEVICE if attribute == "device" else False
            indexed = name in ("__getitem__", "__setitem__") and _is_there(args[0])
            mixed = not indexed and any(tensor.ndim and not _is_there(tensor) for tensor in given)
            if mixed or name in ("numpy", "__array__") or options.get("generator"):
                raise RuntimeError(f"{name} needs the CPU and the GPU at once")
        if options.get("device") is not None and (there := _names_it(options["device"])):
            options["device"] = "cpu"
        result = function(*args, **options)
        return _put_there(result) if there else result
