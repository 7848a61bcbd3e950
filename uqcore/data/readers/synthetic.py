"""Generated pictures, for a demo with no network. They show no real anatomy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

from uqcore.data.images.decoding import pixel_hash
from uqcore.data.source import Loader, Source, in_memory_loader, labelled_source
from uqcore.tasks import GRADES_TASK

SIDE = 128
Rng = np.random.Generator


def _spots(
    draw: ImageDraw.ImageDraw, rng: Rng, count: float, radius: float, colour: tuple[int, ...]
) -> None:
    for x, y in rng.uniform(0.2 * SIDE, 0.8 * SIDE, (max(0, round(count)), 2)):
        draw.circle((x, y), radius * rng.uniform(0.6, 1.4), fill=colour)


def _fundus(draw: ImageDraw.ImageDraw, rng: Rng, severity: float) -> None:
    draw.circle((64, 64), 60, fill=(int(rng.normal(190, 8)), int(rng.normal(88, 6)), 40))
    for angle in rng.uniform(-1.3, 1.3, 7):
        bends = angle + np.cumsum(rng.normal(0, 0.25, 6))
        path = (34, 62) + 9 * np.cumsum(np.c_[np.cos(bends), np.sin(bends)], axis=0)
        draw.line([34, 62, *path.ravel()], fill=(130, 35, 25), width=2)
    draw.circle((34, 62), 9, fill=(250, 215, 140))
    _spots(draw, rng, 7 * severity, 2.2, (95, 10, 10))
    _spots(draw, rng, 5 * (severity - 1), 2.5, (245, 230, 90))


def _histology(draw: ImageDraw.ImageDraw, rng: Rng, severity: float) -> None:
    draw.rectangle((0, 0, SIDE, SIDE), fill=(235, int(rng.normal(175, 8)), 205))
    _spots(draw, rng, 7 - 2 * severity, 12, (250, 240, 248))
    for x, y in rng.uniform(0, SIDE, (max(10, round(50 + 45 * severity)), 2)):
        draw.circle((x, y), rng.uniform(1.5, 2.5 + max(0, severity) / 2), fill=(85, 45, 135))


def _chest(draw: ImageDraw.ImageDraw, rng: Rng, severity: float) -> None:
    draw.rounded_rectangle((8, 6, 120, 140), 30, fill=(int(rng.normal(170, 8)),) * 3)
    for left in (20, 70):
        draw.ellipse((left, 18, left + 38, 112), fill=(45, 45, 45))
    for top in range(22, 100, 13):
        draw.arc((14, top, 114, top + 36), 195, 345, fill=(190, 190, 190, 90), width=3)
    _spots(draw, rng, 12 * severity, 8, (215, 215, 215, 70))


STYLES = {
    "fundus": (_fundus, ("No spots", "Few spots", "Many spots", "Dense spots")),
    "histology": (_histology, ("Sparse nuclei", "Mixed nuclei", "Crowded nuclei")),
    "chest-xray": (_chest, ("Clear", "Cloudy")),
}


@dataclass(frozen=True)
class Drawings:
    """Images named `<number>-<class index>`, drawn on demand."""

    modality: str

    def hashers(self, images: Sequence[str]) -> Iterator[Callable[[], str]]:
        return (partial(self._hash, image) for image in images)

    def loaders(self, images: Sequence[str]) -> Iterator[Loader]:
        return (in_memory_loader(partial(self.draw, image)) for image in images)

    def _hash(self, image: str) -> str:
        return pixel_hash(self.draw(image))

    def draw(self, image: str) -> Image.Image:
        number, label = map(int, image.split("-"))
        rng = np.random.default_rng(number)
        picture = Image.new("RGB", (SIDE, SIDE))
        # Neighbouring classes overlap, or every set would hold one label.
        STYLES[self.modality][0](ImageDraw.Draw(picture, "RGBA"), rng, rng.normal(label, 0.42))
        # Without grain, two plain pictures can be identical, which would join their patients.
        grain = rng.integers(-3, 4, (SIDE, SIDE, 1))
        values = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.7))) + grain
        return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def synthetic_source(modality: str, images: int = 600) -> Source:
    """A generated data set, with two images for each made-up patient."""
    classes = STYLES[modality][1]
    labels = [number // 2 % len(classes) for number in range(images)]
    rows = pd.DataFrame(
        {
            "image": [f"{number:05d}-{label}" for number, label in enumerate(labels)],
            "label": [classes[label] for label in labels],
            "patient": [f"synthetic-{number // 2:04d}" for number in range(images)],
        }
    )
    source = labelled_source(f"synthetic-{modality}", rows, Drawings(modality), classes=classes)
    return replace(source, modality=modality, synthetic=True, task=GRADES_TASK)
