"""A checked caption for each global and regional region, and tags for the fine ones (appendix D.3)."""

import torch

from polycaption.core._progress import working
from polycaption.core.hbop._grounded import grounded_captions
from polycaption.core.hbop._region_sentences import sentences_of
from polycaption.core.hbop._scene import Caption, Scene
from polycaption.core.hbop._tags import tags_of


def grounded_hierarchy(scene: Scene, generator: torch.Generator, dropped: list[Caption] | None = None) -> list[Caption]:
    """A region with nothing supported is left out. If that leaves none, the whole photo gets a caption."""
    plain = [region for region in scene.regions if scene.is_featureless(region)]
    others = [region for region in scene.regions if region not in plain]
    with working("Describing every region"):
        sentences = sentences_of(scene, [region for region in others if region.level != "fine"], generator)
        fine = [region for region in others if region.level == "fine"]
        tags = tags_of(scene, fine, [sentence.text for sentence in sentences], generator)
    captions = [*map(scene.featureless, plain), *(caption for caption in sentences + tags if not caption.flag)]
    if dropped is not None:
        dropped += [caption for caption in sentences + tags if caption.flag]
    in_order = sorted(captions, key=lambda caption: scene.regions.index(caption._region))
    return in_order or list(grounded_captions(scene, 1, generator))
