"""Samples of more than 8 bits, which Pillow alone would clip, darken or scramble."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from uqcore.data.limits import check_size

_FIFTEEN_BITS = 2**14


def stretch_to_bytes(
    values: NDArray[Any], low: float | None = None, high: float | None = None
) -> NDArray[np.uint8]:
    """Maps `low`..`high` to 0..255. They default to the least and the greatest finite value."""
    values = values.astype(np.float32)
    if low is None or high is None:
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    # In place: at the pixel limit, each copy is half a gigabyte.
    values -= low
    values *= 255 / (high - low) if high > low else 0
    np.clip(np.rint(np.nan_to_num(values, copy=False), out=values), 0, 255, out=values)
    return values.astype(np.uint8)


def colour_image(samples: NDArray[np.uint16], has_alpha: bool) -> Image.Image:
    """16-bit colour, scaled by the bits in use: a 12-bit camera's high bytes are nearly black."""
    colours, high_bytes = samples[..., :3], (samples[..., : 4 if has_alpha else 3] >> 8)
    if (brightest := int(colours.max())) >= _FIFTEEN_BITS:
        return Image.fromarray(high_bytes.astype(np.uint8))
    bits = next(bits for bits in (8, 10, 12, 14) if brightest < 2**bits)
    shown = stretch_to_bytes(colours, 0, 2**bits - 1)
    if has_alpha and samples[..., 3].max() >= _FIFTEEN_BITS:
        shown = np.dstack([shown, high_bytes[..., 3].astype(np.uint8)])
    return Image.fromarray(shown)


def png_samples(content: bytes) -> NDArray[np.uint16]:
    import imagecodecs  # Slow to import, as tifffile is, and few files need them.

    with _unlogged("imagecodecs"):
        return np.asarray(imagecodecs.png_decode(content))


def tiff_samples(content: bytes, index: int) -> NDArray[Any]:
    """The samples of one page, as stored."""
    import tifffile

    with _unlogged("tifffile"), tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages[index].aspage()
        check_size(page.tilewidth, page.tilelength)
        # tifffile would fill a missing strip with zeros.
        spans = list(zip(page.dataoffsets, page.databytecounts, strict=True))
        cut_short = any(not 0 < start < start + size <= len(content) for start, size in spans)
        if cut_short or len(spans) < np.prod(page.chunked) or page.imagedepth > 1:
            raise ValueError("The page is not one whole picture.")
        return page.asarray(squeeze=False, maxworkers=1)[0, 0]


@contextmanager
def _unlogged(library: str) -> Iterator[None]:
    """Keeps a library's remarks, which name no file, off a terminal that has no logging set up."""
    logger, handler = logging.getLogger(library), logging.NullHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
