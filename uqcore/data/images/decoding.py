"""Any supported file to the 8-bit RGB picture that a viewer would show."""

import hashlib
import io
import os
import warnings
import zlib
from dataclasses import dataclass
from pathlib import Path

import pillow_heif
from PIL import Image, ImageFile

from uqcore.data import limits
from uqcore.data.images import high_bit_depth, tiff
from uqcore.data.images.formats import format_of, refusal_of_content, refusal_of_name
from uqcore.errors import UserError

pillow_heif.register_heif_opener()
# A file that cannot be read is named, with the cause. These warnings name none.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin|pydicom\.")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

DECODER_VERSION = 1
"""Part of every embedding's key. Raise it when the same file would decode to other pixels."""

THUMBNAIL_SIDE = 224
MASK_NOTE = "The picture has only a few flat colours, as a mask has. If it is one, remove it."
_DAMAGED = "damaged, cut short or in a form that cannot be decoded"
_MAX_MASK_COLOURS = 8
_EXIF_ORIENTATION = 274
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


class UnreadableImage(UserError):
    """A file that is not a picture we can trust."""


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    note: str | None = None
    """What the reader chose where the file left a choice, and what it doubts."""


def read_image(path: str | os.PathLike[str]) -> Image.Image:
    """The 8-bit RGB picture in a JPEG, PNG, TIFF, HEIC or DICOM file, as a viewer would show it."""
    try:
        return decode(read_file(Path(path))).image
    except UnreadableImage as error:
        raise UnreadableImage(f"{path}: {error}") from error


def read_file(path: Path) -> bytes:
    if refusal := refusal_of_name(path.name):
        raise UnreadableImage(refusal)
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > limits.MAX_IMAGE_BYTES:
                raise UnreadableImage(limits.TOO_MANY_BYTES)
            return file.read()
    except OSError as error:
        raise UnreadableImage(f"cannot be opened ({error.strerror})") from error


def decode(content: bytes, least_side: int | None = None) -> Picture:
    """The content decides the format, whatever the file is called.

    With `least_side`, a large JPEG is decoded at a fraction of its size, but no smaller than that.
    """
    form = format_of(content)
    if form is None:
        raise UnreadableImage(refusal_of_content(content))
    try:
        if form == "DICOM":
            from uqcore.data.images.dicom import decode_dicom  # pydicom is slow to import.

            image, frames, remark = decode_dicom(content)
            used = 0
        else:
            image, frames, used = _decode_common(content, form, least_side)
            remark = MASK_NOTE * (form != "JPEG" and _is_flat(image))
    except UserError as error:
        raise UnreadableImage(str(error)) from error
    except Image.DecompressionBombError as error:
        raise UnreadableImage(limits.TOO_MANY_PIXELS) from error
    except MemoryError as error:
        raise UnreadableImage("too large for the free memory: save a smaller copy") from error
    except Exception as error:
        # Decoders raise all sorts, and their messages may quote a DICOM header.
        raise UnreadableImage(_DAMAGED) from error
    which = f"Frame {used + 1}" if used else "The first"
    chosen = f"The file holds {frames} frames. {which} was used." * (frames > 1)
    return Picture(image, f"{chosen} {remark}".strip() or None)


def _decode_common(
    content: bytes, form: str, least_side: int | None
) -> tuple[Image.Image, int, int]:
    """The picture, the number of frames, and which of them it is."""
    pages = tiff.frames_of(content) if form == "TIFF" else []
    if form == "PNG":
        _check_png(content)

    def open_frame() -> ImageFile.ImageFile:
        opened = Image.open(io.BytesIO(content), formats=[form])
        if pages:
            opened.seek(pages[0])
        return opened

    with open_frame() as opened:
        frames = len(pages) or getattr(opened, "n_frames", 1)
        limits.check_size(*opened.size, frames)
        used = 0 if pages else opened.tell()
        if least_side:
            opened.draft(None, (least_side, least_side))
        if high_bit_depth.is_deep_grey(opened):
            image = high_bit_depth.deep_grey(opened)
        elif high_bit_depth.is_deep_colour(opened):
            image = high_bit_depth.deep_colour(opened, open_frame())
        else:
            opened.load()
            image = opened
        # Loading a TIFF has turned it already, and dropped the tag. `exif_transpose` is not used,
        # as it fails on any odd tag that it cannot write back.
        turn = _UPRIGHT.get(opened.getexif().get(_EXIF_ORIENTATION, 1))
    if turn is not None:
        image = image.transpose(turn)
    image = _over_black(image) if image.has_transparency_data else image.convert("RGB")
    image.info.clear()  # Comments and EXIF can name the patient, and would reach the thumbnail.
    return image, frames, used


def _over_black(image: Image.Image) -> Image.Image:
    """A fourth channel that is zero throughout is padding, and not transparency."""
    image = image.convert("RGBA")
    if image.getchannel("A").getbbox():
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image)
    return image.convert("RGB")


def _check_png(content: bytes) -> None:
    """Pillow skips the pixels' checksums, and may show a damaged file as another picture."""
    view, start = memoryview(content), 8
    while (kind := content[start + 4 : start + 8]) not in (b"IEND", b""):
        end = start + 8 + int.from_bytes(view[start : start + 4])
        stated = int.from_bytes(view[end : end + 4])
        if not kind.isalpha() or (kind == b"IDAT" and zlib.crc32(view[start + 4 : end]) != stated):
            raise UserError(_DAMAGED)
        start = end + 4


def _is_flat(image: Image.Image) -> bool:
    """Black or white, and a few other colours. Of blank pictures, only black may be a mask."""
    colours = [colour for _, colour in image.getcolors(_MAX_MASK_COLOURS) or []]
    return (0, 0, 0) in colours or (len(colours) > 1 and (255, 255, 255) in colours)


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
