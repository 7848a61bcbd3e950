"""Any supported file to the 8-bit RGB picture that a viewer would show."""

import io
import os
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
from PIL import ExifTags, Image

from uqcore.data import limits
from uqcore.data.images import tiff
from uqcore.data.images.file_facts import FileFacts, facts_of_opened
from uqcore.data.images.formats import format_of, refusal_of_content, refusal_of_name
from uqcore.data.images.hashes import content_hash
from uqcore.data.images.high_bit_depth import colour_image, png_samples, stretch_to_bytes
from uqcore.errors import UserError

THUMBNAIL_SIDE = 224
MASK_NOTE = "The picture has only a few flat colours, as a mask has. If it is one, remove it."
_DAMAGED = "damaged, cut short or in a form that cannot be decoded"
_MAX_MASK_COLOURS = 8
_MAX_JPEG_SCALE = 8
_PNG_16_BIT_COLOUR = (b"\x10\x02", b"\x10\x06")  # The header's bit depth and colour type.
# A file that cannot be read is named, with the cause. These warnings name none.
_IGNORED_WARNINGS = (
    ("ignore", None, UserWarning, re.compile(r"PIL\.TiffImagePlugin|pydicom\."), 0),
    ("ignore", None, Image.DecompressionBombWarning, None, 0),
)
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_SIDEWAYS = (5, 6, 7, 8)


class UnreadableImage(UserError):
    """A file that is not a picture we can trust."""


@dataclass(frozen=True)
class Picture:
    """A decoded image."""

    image: Image.Image
    facts: FileFacts
    note: str | None = None
    """What the reader chose where the file left a choice, and what it doubts."""

    def may_shrink_for(self, min_side: int) -> bool:
        """Whether decoding the file with this `min_side` might give a smaller picture."""
        if self.facts.format != "JPEG":
            return self.facts.format == "HEIF"  # It may hold smaller copies of itself.
        side = min(self.facts.width, self.facts.height)
        scale = round(side / min(self.image.size))
        return scale < _MAX_JPEG_SCALE and side >= 2 * scale * min_side


def read_image(path: str | os.PathLike[str]) -> Image.Image:
    """The 8-bit RGB picture in a JPEG, PNG, TIFF, HEIC or DICOM file, as a viewer would show it."""
    try:
        return decode(read_file(Path(path))).image
    except UnreadableImage as error:
        raise UnreadableImage(f"{path}: {error}") from error


def read_file(path: Path) -> bytes:
    """An image file's bytes, unless its name or its size rules it out."""
    if refusal := refusal_of_name(path.name):
        raise UnreadableImage(refusal)
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limits.MAX_IMAGE_BYTES:
                raise UnreadableImage(limits.TOO_MANY_BYTES)
            return file.read()
    except OSError as error:
        raise UnreadableImage(f"cannot be opened ({error.strerror})") from error


def decode(content: bytes, min_side: int | None = None) -> Picture:
    """The picture in a file's bytes. They decide the format, whatever the file is called.

    With `min_side`, a large JPEG is decoded at a fraction of its size, but no smaller than that.
    """
    form = format_of(content)
    if form is None:
        raise UnreadableImage(refusal_of_content(content))
    try:
        with without_decoder_warnings():
            if form == "DICOM":
                from uqcore.data.images.dicom import decode_dicom  # pydicom is slow to import.

                image, facts, frames, remark = decode_dicom(content)
                used = 0
            else:
                image, facts, frames, used = _decode_common(content, form, min_side)
                remark = MASK_NOTE if form != "JPEG" and _is_flat(image) else ""
    except UserError as error:
        raise UnreadableImage(str(error)) from error
    except Image.DecompressionBombError as error:
        raise UnreadableImage(limits.TOO_MANY_PIXELS) from error
    except MemoryError as error:
        raise UnreadableImage("too large for the free memory: save a smaller copy") from error
    except Exception as error:
        # Decoders raise all sorts, and their messages may quote a DICOM header.
        raise UnreadableImage(_DAMAGED) from error
    if frames > 1:
        which = f"Frame {used + 1}" if used else "The first"
        remark = f"The file holds {frames} frames. {which} was used. {remark}".strip()
    return Picture(image, facts, remark or None)


@contextmanager
def without_decoder_warnings() -> Iterator[None]:
    """Each call adds and removes its own filters, as `catch_warnings` is not safe in threads."""
    filters = cast(list[object], warnings.filters)
    filters[:0] = _IGNORED_WARNINGS
    try:
        yield
    finally:
        for entry in _IGNORED_WARNINGS:
            with suppress(ValueError):  # Another thread has reset the filters.
                filters.remove(entry)


def _decode_common(
    content: bytes, form: str, min_side: int | None
) -> tuple[Image.Image, FileFacts, int, int]:
    """The picture in any format but DICOM, its facts, the number of frames, and which it is."""
    pages = tiff.frames_of(content) if form == "TIFF" else {}
    first = min(pages, default=0)
    if pages and (deep := tiff.high_bit_depth_page(content, first, pages[first])):
        upright = _upright_rgb(deep, pages[first].get(ExifTags.Base.Orientation))
        facts = facts_of_opened(deep, form)._replace(width=upright.width, height=upright.height)
        return upright, facts, len(pages), 0
    if form == "PNG":
        _check_png(content)
    file = io.BytesIO(content)
    with _opened_heif(file) if form == "HEIF" else Image.open(file, formats=[form]) as opened:
        if pages:
            opened.seek(first)
        frames = len(pages) or getattr(opened, "n_frames", 1)
        limits.check_size(opened.width, opened.height, frames)
        used = 0 if pages else opened.tell()
        facts = facts_of_opened(opened, form)
        if min_side:
            opened.draft(None, (min_side, min_side))
        if opened.mode in ("I", "F") or opened.mode.startswith("I;16"):
            image = Image.fromarray(stretch_to_bytes(np.asarray(opened)))
        elif form == "PNG" and content[24:26] in _PNG_16_BIT_COLOUR:
            image = colour_image(png_samples(content), has_alpha=opened.mode == "RGBA")
        else:
            opened.load()  # This turns a TIFF upright already, and drops its tag.
            image = opened
        orientation = opened.getexif().get(ExifTags.Base.Orientation)
    if orientation in _SIDEWAYS:
        facts = facts._replace(width=facts.height, height=facts.width)
    return _upright_rgb(image, orientation), facts, frames, used


def _opened_heif(file: io.BytesIO) -> Image.Image:
    from pillow_heif import HeifImageFile  # If its library is broken, the other formats still work.

    return cast(Image.Image, HeifImageFile(file))


def _upright_rgb(image: Image.Image, orientation: int | None) -> Image.Image:
    # `exif_transpose` fails on any odd tag that it cannot write back.
    if (turn := _UPRIGHT.get(orientation or 1)) is not None:
        image = image.transpose(turn)
    image = _over_black(image) if image.has_transparency_data else image.convert("RGB")
    image.info.clear()  # Comments and EXIF can name the patient, and would reach the thumbnail.
    return image


def _over_black(image: Image.Image) -> Image.Image:
    """The image laid over black. A fourth channel that is all zero is padding, and is dropped."""
    image = image.convert("RGBA")
    if image.getchannel("A").getbbox():
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
    return image.convert("RGB")


def _check_png(content: bytes) -> None:
    """Verifies the pixels' checksums. Pillow skips them, and may show another picture."""
    view, start = memoryview(content), 8
    while (kind := content[start + 4 : start + 8]) not in (b"IEND", b""):
        end = start + 8 + int.from_bytes(view[start : start + 4])
        stated = int.from_bytes(view[end : end + 4])
        if not kind.isalpha() or (kind == b"IDAT" and zlib.crc32(view[start + 4 : end]) != stated):
            raise UserError(_DAMAGED)
        start = end + 4


def _is_flat(image: Image.Image) -> bool:
    """Whether it has a mask's few colours. Of blank pictures, only a black one may be a mask."""
    colours = [colour for _, colour in image.getcolors(_MAX_MASK_COLOURS) or []]
    return (0, 0, 0) in colours or (len(colours) > 1 and (255, 255, 255) in colours)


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
