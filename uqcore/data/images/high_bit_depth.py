"""Files with more than 8 bits a sample, which Pillow alone would clip, darken or scramble."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image, ImageFile, TiffImagePlugin

from uqcore.data.images.greyscale import stretch_to_bytes
from uqcore.errors import UserError

_BITS, _PHOTOMETRIC, _PLANAR, _SAMPLE_FORMAT = 258, 262, 284, 339
_UNSIGNED, _SIGNED = 1, 2
_COLOUR = ("RGB;16", "RGBA;16", "RGBX;16")
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}
# libtiff hands over values in this machine's byte order, which Pillow would swap again.
_NATIVE = {"F;32BF": "F;32NF", "F;64BF": "F;64NF", "I;16BS": "I;16NS", "I;32BS": "I;32NS"}

# NumPy's default float, and so what many scripts save. Pillow can unpack it, but has no entry.
for _order, _layout in ((b"II", "F;64F"), (b"MM", "F;64BF")):
    TiffImagePlugin.OPEN_INFO.setdefault((_order, 1, (3,), 1, (64,), ()), ("F", _layout))


def is_deep_grey(image: Image.Image) -> bool:
    if image.mode == "L":
        return getattr(image, "tag_v2", {}).get(_SAMPLE_FORMAT) == (_SIGNED,)
    return image.mode in ("I", "F") or image.mode.startswith("I;16")


def deep_grey(opened: ImageFile.ImageFile) -> Image.Image:
    """From the least value, as black, to the greatest."""
    tags = getattr(opened, "tag_v2", {})
    if getattr(opened, "use_load_libtiff", False):
        _relay(opened, lambda layout: _NATIVE.get(layout, layout))
    values = np.asarray(opened)
    if tags.get(_BITS) == (32,) and tags.get(_SAMPLE_FORMAT, (_UNSIGNED,)) == (_UNSIGNED,):
        values = values.view(np.uint32)
    elif opened.mode == "L":
        values = values.view(np.int8)
    grey = stretch_to_bytes(values)
    return Image.fromarray(255 - grey if tags.get(_PHOTOMETRIC) == 0 else grey)


def is_deep_colour(opened: ImageFile.ImageFile) -> bool:
    """To be asked before the pixels are loaded."""
    if opened.format not in ("PNG", "TIFF"):
        return False
    tags = getattr(opened, "tag_v2", {})
    if tags.get(_PLANAR) == 2 and len(opened.mode) > 1 and max(tags.get(_BITS, (1,))) > 8:
        raise UserError("a TIFF with separate 16-bit planes: export it as PNG or as 8-bit TIFF")
    return bool(opened.tile) and _layout_of(opened.tile[0].args).startswith(_COLOUR)


def deep_colour(opened: ImageFile.ImageFile, again: ImageFile.ImageFile) -> Image.Image:
    """Pillow keeps each sample's high byte, which leaves a 12-bit camera's picture nearly black.

    `again`, the same file, is read in the other byte order to give the low bytes.
    """
    high = np.array(opened)
    if high[..., :3].max() >= 64:  # All 16 bits are in use.
        return Image.fromarray(high)
    _relay(again, lambda layout: layout[:-1] + _OTHER_BYTE[layout[-1]])
    values = high[..., :3].astype(np.uint16) << 8 | np.asarray(again)[..., :3]
    bits = next(bits for bits in (8, 10, 12, 14) if int(values.max()) < 2**bits)
    shown = stretch_to_bytes(values, 0, 2**bits - 1)
    if opened.mode == "RGBA" and high[..., 3].max() >= 64:
        shown = np.dstack([shown, high[..., 3]])
    return Image.fromarray(shown)


def _layout_of(arguments: Any) -> str:
    return str(arguments if isinstance(arguments, str) else arguments[0])


def _relay(opened: ImageFile.ImageFile, change: Callable[[str], str]) -> None:
    """Changes how Pillow will unpack the samples."""

    def changed(arguments: Any) -> Any:
        layout = change(_layout_of(arguments))
        return layout if isinstance(arguments, str) else (layout, *arguments[1:])

    opened.tile = [tile._replace(args=changed(tile.args)) for tile in opened.tile]
