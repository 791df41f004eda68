"""grad-cam's CAMs and its deletion score, on SigLIP's cosine between a photo and a text."""

import numpy as np
import pytorch_grad_cam as grad_cam
import torch
from PIL import Image
from pytorch_grad_cam.metrics.road import ROADMostRelevantFirst
from pytorch_grad_cam.utils.image import scale_cam_image
from torch import nn
from torch.nn.functional import normalize

from polycaption.core._hub import SIGLIP
from polycaption.core._siglip import siglip

KINDS = ("GradCAM", "GradCAMPlusPlus", "XGradCAM", "HiResCAM", "LayerCAM", "GradCAMElementWise", "EigenGradCAM")
LAYERS = (0, 2, 4, 6, 8, 10, 11)  # of 12, from 0; each CAM is taken at the input of the layer's attention


class _PhotoTower(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vision = siglip(SIGLIP)._model.vision_model

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return normalize(self.vision(pixel_values=pixels).pooler_output)


def _as_grid(tokens: torch.Tensor) -> torch.Tensor:
    side = int(tokens.shape[1] ** 0.5)
    return tokens.mT.unflatten(2, (side, side))


class Probe:
    """One photo and one text."""

    def __init__(self, photo: Image.Image, text: str) -> None:
        model, self._tower = siglip(SIGLIP), _PhotoTower()
        self._pixels = model.pixels(photo)
        self._text = model.embed_texts([text])[0].to(self._pixels.device)
        self._before = 100 * (model.embed_photos([photo])[0] @ self._text.cpu()).item()

    def _score(self, embedding: torch.Tensor) -> torch.Tensor:
        return 100 * embedding @ self._text

    def cams(self, kinds: tuple[str, ...], layers: tuple[int, ...]) -> dict[str, np.ndarray]:
        """Each kind at each layer. They differ only in how they weigh one pass's activations and gradients."""
        modules = [self._tower.vision.encoder.layers[layer].layer_norm1 for layer in layers]
        recorder = grad_cam.ActivationsAndGradients(self._tower, modules, _as_grid)
        self._score(recorder(self._pixels.clone().requires_grad_())[0]).backward()
        recorded = list(zip(layers, recorder.activations, recorder.gradients, strict=True))
        recorder.release()
        cams = {}
        for kind in kinds:
            method = getattr(grad_cam, kind)(self._tower, [])
            for layer, activations, gradients in recorded:
                cam = method.get_cam_image(self._pixels, None, None, activations.numpy(), gradients.numpy(), False)
                cams[f"{kind}, layer {layer}"] = cam[0].clip(min=0)
        return cams

    def deletion(self, heat: np.ndarray) -> float:
        """How far the score falls when ROAD fills in the hottest fifth of the photo from its surroundings."""
        cam = scale_cam_image(heat[None], self._pixels.shape[2:])
        # ROAD removes whatever reaches the threshold, so a map that is mostly 0 would lose the whole photo.
        ranks = cam.ravel().argsort(kind="stable").argsort().reshape(cam.shape).astype(np.float32)
        after = ROADMostRelevantFirst(80)(self._pixels, ranks, [self._score], self._tower, return_diff=False)
        return self._before - after.item()
