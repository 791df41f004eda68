"""OWL-ViT, which finds an object by any name. It knows small things better than SigLIP, and no sky, snow or road."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image
from torchvision.ops import box_convert, box_iou
from transformers import OwlViTForObjectDetection

from polycaption.core._hub import OWL_VIT, pretrained, shared, tokenizer_of
from polycaption.core.hbop._blip import clip_pixels
from polycaption.core.hbop._hierarchy import Region

_OVERLAP = 4.0  # times the log of the IoU: a detection that overlaps a region by half loses 2.8
_LEAST_IOU = 1e-4


class Detector:
    def __init__(self, folder: Path) -> None:
        self.model = pretrained(OwlViTForObjectDetection, folder)
        self._tokenizer = tokenizer_of(folder)
        self._names: dict[str, torch.Tensor] = {}

    @torch.no_grad()
    def queries(self, names: Sequence[str]) -> torch.Tensor:
        """An embedding for each of the `names`. A bare name finds more than "a photo of" it does."""
        if new := [name for name in dict.fromkeys(names) if name not in self._names]:
            self._names.update(zip(new, self._embed(new), strict=True))
        return torch.stack([self._names[name] for name in names])

    def _embed(self, names: list[str]) -> torch.Tensor:
        """As one text with one start token, in which a name sees only itself. Padded, they take twice the work."""
        tower, longest = self.model.owlvit.text_model, self.model.config.text_config.max_position_embeddings
        each = self._tokenizer(names, truncation=True, max_length=longest).input_ids
        packed = [(name, place, ids[place]) for name, ids in enumerate(each) for place in range(bool(name), len(ids))]
        name, place, token = torch.tensor(packed, device=self.model.device).T
        seen = ((name == name[:, None]) | (place == 0)).tril()
        x = tower.embeddings(input_ids=token[None], position_ids=place[None])
        x = tower.encoder(inputs_embeds=x, attention_mask=seen.float().log()[None, None]).last_hidden_state[0]
        return self.model.owlvit.text_projection(tower.final_layer_norm(x[name.bincount().cumsum(0) - 1]))


class Detections:
    """A box for each patch of a photo. It takes the whole photo at full size: on a crop, the model gains little."""

    @torch.no_grad()
    def __init__(self, photo: Image.Image) -> None:
        self._detector = shared(Detector, OWL_VIT)
        model = self._detector.model
        grid, _ = model.image_embedder(clip_pixels(photo, model.config.vision_config.image_size).to(model.device))
        self._features = grid.flatten(1, 2)
        self._boxes = box_convert(model.box_predictor(self._features, grid)[0].cpu(), "cxcywh", "xyxy")

    @torch.no_grad()
    def scores(self, names: Sequence[str], region: Region) -> dict[str, float]:
        """For each name, the logit of its best detection, marked down as far as that is not the `region`."""
        if not names:
            return {}
        logits, _ = self._detector.model.class_predictor(self._features, self._detector.queries(names)[None])
        overlap = (box_iou(self._boxes, torch.tensor([region.box])) + _LEAST_IOU).log()
        return dict(zip(names, (logits[0].cpu() + _OVERLAP * overlap).amax(0).tolist(), strict=True))
