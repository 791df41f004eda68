"""A speaker that only speaks: BLIP on the whole photo, or HBoP with its regions."""

from collections.abc import Callable, Iterable

from polycaption.core._device import seeded
from polycaption.core._photos import Photo
from polycaption.core.hbop._baselines import small_nucleus_captions
from polycaption.core.hbop._grounded import grounded_captions
from polycaption.core.hbop._scene import Caption, scene_of
from polycaption.core.mhcg._decoder import plain

_CAPTIONS = 5
_METHODS: dict[str, Callable[..., Iterable[Caption]]] = {"blip": small_nucleus_captions, "hbop": grounded_captions}


def teachers_captions(teacher: str, photo: Photo, seed: int) -> list[str]:
    """All that `teacher` will say of a photo in a game. It never learns, so the photo is encoded only once."""
    scene = scene_of(photo)
    if scene.is_featureless():
        return []
    captions = _METHODS[teacher](scene, _CAPTIONS, seeded(seed))
    return [text for caption in captions if not caption.flag and (text := plain(caption.text))]
