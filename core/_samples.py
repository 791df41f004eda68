"""Freely licensed photos that our dependencies ship."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path


@dataclass(frozen=True)
class Sample:
    package: str
    file: str
    credit: str

    @property
    def path(self) -> Path:
        spec = find_spec(self.package)  # finds the package without the seconds that importing it takes
        if spec is None or spec.origin is None:
            raise ModuleNotFoundError(self.package)
        return Path(spec.origin).parent / self.file


SAMPLES = {
    "cat": Sample("skimage", "data/chelsea.png", "Stefan van der Walt, CC0"),
    "coffee": Sample("skimage", "data/coffee.png", "Rachel Michetti, CC0"),
    "motorcycle": Sample("skimage", "data/motorcycle_left.png", "Scharstein et al., Middlebury stereo datasets"),
    "astronaut": Sample("skimage", "data/astronaut.png", "NASA, public domain"),
    "flower": Sample("sklearn", "datasets/images/flower.jpg", "vultilion on Flickr, CC BY 2.0"),
    "palace": Sample("sklearn", "datasets/images/china.jpg", "danielbuechele on Flickr, CC BY 2.0"),
    "photographer": Sample("skimage", "data/camera.png", "Lav Varshney, CC0"),
    "rocket": Sample("skimage", "data/rocket.jpg", "SpaceX, public domain"),
}
UNSEEN = {
    "Grace Hopper": Sample("matplotlib", "mpl-data/sample_data/grace_hopper.jpg", "US Navy, public domain"),
    "the motorcycle from a second camera": Sample("skimage", "data/motorcycle_right.png", SAMPLES["motorcycle"].credit),
}
"""Not among the samples, so that agents who played on those can be asked about them."""


def sample_photos() -> dict[str, Path]:
    """The app's sample photos, by name."""
    return {name: sample.path for name, sample in SAMPLES.items()}
