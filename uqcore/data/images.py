"""Any supported file to the 8-bit RGB picture that a viewer would show."""

import hashlib
import io
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps, UnidentifiedImageError

from uqcore.data.greyscale import stretch_to_bytes
from uqcore.errors import UserError

pillow_heif.register_heif_opener()

DECODER_VERSION = 1
"""Part of every embedding's key. Raise it when the same file would decode to other pixels."""

FORMATS = ("JPEG", "PNG", "TIFF", "HEIF", "BMP", "WEBP")
SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".heic", ".heif", ".bmp", ".webp", ".dcm", ".dicom"}
)
THUMBNAIL_SIDE = 224
_DICOM_MAGIC = slice(128, 132)
_TIFF_PHOTOMETRIC = 262


class UnreadableImage(UserError):
    """A file that is not a picture we can trust."""


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    note: str | None = None
    """What the reader chose, where the file left a choice."""


def read_image(path: str | os.PathLike[str]) -> Image.Image:
    """The 8-bit RGB picture in a JPEG, PNG, TIFF, HEIC or DICOM file, as a viewer would show it."""
    try:
        return decode(read_file(Path(path))).image
    except UnreadableImage as error:
        raise UnreadableImage(f"{path}: {error}") from error


def read_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UnreadableImage(f"cannot be opened ({error.strerror})") from error


def decode(content: bytes, least_side: int | None = None) -> Picture:
    """The content decides the format, whatever the file is called.

    With `least_side`, a large JPEG is decoded at a fraction of its size, but no smaller than that.
    """
    try:
        if content[_DICOM_MAGIC] == b"DICM":
            from uqcore.data.dicom import decode_dicom  # pydicom is slow to import.

            image, frames = decode_dicom(content)
        else:
            image, frames = _decode_common(content, least_side)
    except UserError as error:
        raise UnreadableImage(str(error)) from error
    except UnidentifiedImageError as error:
        raise UnreadableImage("not a JPEG, PNG, TIFF, HEIC or DICOM image") from error
    except Exception as error:
        # Decoders raise all sorts, and their messages may quote a DICOM header.
        raise UnreadableImage("damaged, cut short or in a form that cannot be decoded") from error
    return Picture(
        image, f"The file holds {frames} frames. The first was used." if frames > 1 else None
    )


def _decode_common(content: bytes, least_side: int | None) -> tuple[Image.Image, int]:
    with Image.open(io.BytesIO(content), formats=FORMATS) as opened:
        frames = getattr(opened, "n_frames", 1)
        zero_is_white = getattr(opened, "tag_v2", {}).get(_TIFF_PHOTOMETRIC) == 0
        if least_side:
            opened.draft(None, (least_side, least_side))
        ImageOps.exif_transpose(opened, in_place=True)  # It also loads the pixels.
    image: Image.Image = opened
    if image.mode in ("I", "F") or image.mode.startswith("I;16"):
        grey = stretch_to_bytes(np.asarray(image))
        image = Image.fromarray(255 - grey if zero_is_white else grey)  # Pillow does only 8 bits.
    elif image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, "black")
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    image = image.convert("RGB")
    image.info.clear()  # Comments and EXIF can name the patient, and would reach the thumbnail.
    return image, frames


def looks_like_image(path: Path) -> bool:
    """By its suffix or, for the many DICOM files that have none, by its first bytes."""
    if path.suffix.lower() in SUFFIXES:
        return True
    try:
        with path.open("rb") as file:
            if file.read(_DICOM_MAGIC.stop)[_DICOM_MAGIC] == b"DICM":
                return path.name != "DICOMDIR"
            Image.open(file, formats=FORMATS)
    except (OSError, Image.DecompressionBombError):
        return False
    return True


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def pixel_hash(image: Image.Image) -> str:
    """The content hash of a picture that has no file of its own."""
    return content_hash(repr(image.size).encode() + image.tobytes())


def as_jpeg(image: Image.Image, side: int = THUMBNAIL_SIDE) -> bytes:
    """A copy for display, at most `side` pixels each way."""
    if max(image.size) > side:
        scale = side / max(image.size)
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=80 if max(image.size) > 64 else 95)
    return buffer.getvalue()
