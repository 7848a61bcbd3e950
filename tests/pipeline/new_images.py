"""Files that no study of the generated tiles has met."""

import io

import numpy as np
from PIL import Image

STRIPES = np.tile(np.repeat(np.array([0, 255], dtype=np.uint8), 16), (64, 2))


def _encoded(image, kind):
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def another_file(path):
    """The same pixels under another content hash."""
    with Image.open(path) as image:
        return _encoded(image, "TIFF")


def stripes(kind="PNG"):
    return _encoded(Image.fromarray(STRIPES), kind)
