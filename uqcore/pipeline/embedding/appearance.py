"""The appearance of images, read from thumbnails so that a refit needs no image file."""

import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from uqcore.data.parallel import over_thumbnails
from uqcore.stats.arrays import Floats
from uqcore.stats.ood.appearance import SIDE, TRAITS, traits_of
from uqcore.store.shards import Shards


def thumbnail_traits(thumbnails: Sequence[bytes]) -> Floats:
    """The traits of each JPEG thumbnail."""
    return traits_of(np.stack([_small(thumbnail) for thumbnail in thumbnails]))


def _small(thumbnail: bytes) -> NDArray[np.uint8]:
    with Image.open(io.BytesIO(thumbnail), formats=["JPEG"]) as image:
        image.draft("RGB", (SIDE, SIDE))
        return np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def stored_traits(shards: Shards, hashes: Sequence[str]) -> Floats | None:
    """The traits of these images, or None if any lacks its thumbnail."""
    traits, stored = np.full((len(hashes), TRAITS), np.nan), shards.values(hashes)
    for numbers, batch in over_thumbnails(thumbnail_traits, stored, len(hashes)):
        traits[numbers] = batch
    return None if np.isnan(traits).any() else traits
