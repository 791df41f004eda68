"""Any open_clip model as a backbone."""

from pathlib import Path

import huggingface_hub
import open_clip
import torch
from PIL import Image
from torchvision.transforms import Compose

from polycaption.core._backbone import Backbone
from polycaption.core._device import device
from polycaption.core._hub import SMALL_FILES, frozen, shared

_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")


class OpenClip(Backbone):
    def __init__(self, source: Path) -> None:
        """`source` is ARCHITECTURE:TAG, ARCHITECTURE:FILE, hf-hub:NAME or local-dir:FOLDER."""
        name = source.as_posix()
        architecture, _, weights = name.partition(":")
        options: dict[str, object] = {}
        if architecture in ("hf-hub", "local-dir"):
            folder = Path(weights if architecture == "local-dir" else _snapshot(weights))
            file = next((folder / own for own in _WEIGHTS if (folder / own).exists()), None)
            architecture = f"local-dir:{folder}"
        elif known := open_clip.get_pretrained_cfg(architecture, weights):
            file = Path(open_clip.download_pretrained(known))
            # OpenAI's weights need QuickGELU, and give wrong embeddings without any error under the plain variant.
            options = {"pretrained": weights, "force_quick_gelu": known.get("quick_gelu", False)}
        else:
            file, options = Path(weights), {"pretrained": weights}
        if not file or not file.is_file():  # open_clip would go on with random ones
            raise ValueError("it names no weights; write open_clip:ARCHITECTURE:TAG or open_clip:ARCHITECTURE:FILE")
        model, _, preprocess = open_clip.create_model_and_transforms(architecture, **options)
        self._model, self._tokenizer = frozen(model), open_clip.get_tokenizer(architecture)
        # Its last two steps make a tensor and normalise it.
        self._reduce, self._tensor = Compose(preprocess.transforms[:-2]), Compose(preprocess.transforms[-2:])
        super().__init__(file, architecture)

    @torch.no_grad()
    def encode_texts(self, texts: list[str]) -> torch.Tensor:
        return self._model.encode_text(self._tokenizer(texts).to(device()), normalize=True).cpu()

    def reduced(self, photo: Image.Image) -> Image.Image:
        return self._reduce(photo)

    @torch.no_grad()
    def encode_photo(self, reduced: Image.Image) -> torch.Tensor:
        return self._model.encode_image(self._tensor(reduced)[None].to(device()), normalize=True)[0].cpu()


def _snapshot(name: str) -> str:
    return huggingface_hub.snapshot_download(name, allow_patterns=[*SMALL_FILES, "open_clip_config.json", _WEIGHTS[0]])


def open_clip_model(name: str) -> OpenClip:
    return shared(OpenClip, name, users_own=True)
