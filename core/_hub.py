"""Finding, downloading and sharing the large frozen models."""

import copy
import io
import math
import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import huggingface_hub
import torch
import transformers
from huggingface_hub.errors import LocalEntryNotFoundError
from huggingface_hub.utils import filter_repo_objects
from torch import nn
from tqdm import tqdm

from polycaption.core._device import device
from polycaption.core._errors import PolycaptionError, cause
from polycaption.core._linear import avoid_slow_blas
from polycaption.core._progress import report, working

T = TypeVar("T")
Module = TypeVar("Module", bound=nn.Module)

SAM = "facebook/sam-vit-base"
BLIP = "Salesforce/blip-image-captioning-large"
SIGLIP = "google/siglip-base-patch16-224"
OWL_VIT = "google/owlvit-base-patch32"
DISTILGPT2 = "distilbert/distilgpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

SMALL_FILES = ["config.json", "generation_config.json", "*processor_config.json"]
SMALL_FILES += ["*token*.json", "*vocab*.json", "*.txt", "*.model"]
"""What loaders read beside the weights. A mirror of the hub may list a model's other files and not have them."""

_WEIGHTS = "model.safetensors"
# Another program may have left only a part of a model in the cache.
_NEEDED = {
    BLIP: ["tokenizer.json"],
    DISTILGPT2: ["tokenizer.json"],
    MINILM: ["tokenizer.json", "tokenizer_config.json"],
    OWL_VIT: ["tokenizer_config.json", "vocab.json", "merges.txt"],
    SIGLIP: ["tokenizer_config.json", "spiece.model"],
}

_lock = threading.RLock()  # transformers cannot load in two threads at once
_loaded: dict[tuple[Any, ...], Any] = {}


def shared(load: Callable[[Path], T], name: str, *, users_own: bool = False) -> T:
    """What `load` makes of the model's folder, made once in a process.

    A model that is the `users_own` choice may have any files, so `load` gets its name and lets transformers find it.
    """
    key = (load, name, model_source())
    if key not in _loaded:
        with _lock:
            if key not in _loaded:
                folder = (_local_copy(name) or Path(name)) if users_own else model_folder(name)
                _loaded[key] = _load(load, name, folder)
    return _loaded[key]


def model_source() -> tuple[object, ...]:
    """The settings that decide which model a name stands for: part of the key of whatever is kept in memory."""
    return os.environ.get("POLYCAPTION_MODELS"), os.environ.get("POLYCAPTION_DEVICE")


def _load(load: Callable[[Path], T], name: str, folder: Path) -> T:
    transformers.logging.set_verbosity_error()  # the default models' own configs draw warnings
    transformers.logging.disable_progress_bar()
    try:
        with working(f"Loading {name}"), torch.inference_mode(False):  # gradients pass through these weights
            return load(folder)
    except Exception as error:  # each library has its own errors for a damaged or foreign file
        model = "a model" if folder == Path(name) else f"the model {name}"
        raise PolycaptionError(f"{folder}: cannot be loaded as {model} ({cause(error)})") from error


def frozen(model: Module, on: torch.device | None = None) -> Module:
    avoid_slow_blas(model)
    return model.eval().requires_grad_(False).float().to(on or device())


def pretrained(kind: Any, folder: Path | str) -> Any:
    """A frozen transformers model. Left to itself, transformers fills in missing weights at random."""
    model, loading = kind.from_pretrained(
        folder, output_loading_info=True, use_safetensors=True, trust_remote_code=False
    )
    if missing := loading["missing_keys"]:
        raise ValueError(f"its weights lack {min(missing)}")
    return frozen(model)


def tokenizer_of(folder: Path | str) -> Any:
    """Left to itself, transformers offers to run code that comes with a model."""
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def copy_sharing_frozen(module: Module) -> Module:
    """A copy whose frozen parameters are the original's own tensors, so that it costs only what can learn."""
    return copy.deepcopy(module, {id(p): p for p in module.parameters() if not p.requires_grad})


def model_folder(name: str) -> Path:
    """A local copy, else the Hugging Face cache, else a download into it."""
    if local := _local_copy(name):
        return local
    try:
        return _cached(name) or _download(name)
    except Exception as error:  # the hub's client raises its own, httpx's and the system's errors
        raise PolycaptionError(
            f"cannot download the model {name} ({cause(error)}). To use a local copy, put its files in "
            f"FOLDER/{Path(name).name} and set POLYCAPTION_MODELS=FOLDER"
        ) from error


def _local_copy(name: str) -> Path | None:
    root = os.environ.get("POLYCAPTION_MODELS")
    if root and (local := Path(root).expanduser() / Path(name).name).is_dir():
        return local
    return None


def _cached(name: str) -> Path | None:
    try:
        folder = Path(huggingface_hub.hf_hub_download(name, _WEIGHTS, local_files_only=True)).parent
    except LocalEntryNotFoundError:
        return None
    return folder if all((folder / file).exists() for file in ["config.json", *_NEEDED.get(name, [])]) else None


def _download(name: str) -> Path:
    class Reporter(_Silent):
        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options)
            self.update(0)

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            megabytes = math.ceil((self.total or self.n) / 1e6)
            report(f"Downloading {name} ({megabytes:,} MB)", math.ceil(self.n / 1e6), megabytes)

    listed = [file.rfilename for file in huggingface_hub.model_info(name).siblings or []]
    for file in filter_repo_objects(listed, allow_patterns=SMALL_FILES, ignore_patterns="*/*"):
        huggingface_hub.hf_hub_download(name, file, tqdm_class=_Silent)
    return Path(huggingface_hub.hf_hub_download(name, _WEIGHTS, tqdm_class=Reporter)).parent


class _Silent(tqdm):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())
