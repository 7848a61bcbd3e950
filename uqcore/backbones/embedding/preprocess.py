"""From a picture to the pixels that a model is given. Runs and uploads both come through here."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from uqcore.backbones.record import Preprocessing

Bytes = NDArray[np.uint8]
"""RGB pixels. Only a user's transform gives an engine anything else: normalised floats."""


def as_seen(image: Image.Image, recipe: Preprocessing) -> Image.Image:
    """The picture that the model sees, before normalisation."""
    if recipe.grey:
        image = image.convert("L").convert("RGB")
    resampling = Image.Resampling[recipe.interpolation.upper()]
    if recipe.squash and recipe.resize <= recipe.crop:
        return image.resize((recipe.crop, recipe.crop), resampling)
    # Only the part that the crop keeps is resampled.
    spans = []
    for side in image.size:
        resized = recipe.resize if recipe.squash else recipe.resize * side // min(image.size)
        # One pixel matters: it moves a ResNet-50 embedding to a cosine of 0.985.
        margin = (resized - recipe.crop) / 2
        start = int(margin) if recipe.floor_margin else round(margin)
        spans.append((start * side / resized, (start + recipe.crop) * side / resized))
    (left, right), (top, bottom) = spans
    return image.resize((recipe.crop, recipe.crop), resampling, (left, top, right, bottom))


def model_input(image: Image.Image, recipe: Preprocessing) -> Bytes:
    return np.asarray(as_seen(image, recipe))
