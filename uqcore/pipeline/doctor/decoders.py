"""Which kinds of file can be read here. A picture is written in each, and read as a run would."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from uqcore.data.images.decoding import decode
from uqcore.data.slides.slide import Slide

_SIDE = 64
_PICTURE = np.linspace(0, 255, _SIDE**2).round().astype(np.uint8).reshape(_SIDE, _SIDE)
_MAX_ERROR = 4
"""In mean grey levels. Some of the formats are lossy."""


@dataclass(frozen=True)
class Decoder:
    """One kind of file, and whether it was read rightly. None if no sample could be written."""

    format: str
    package: str
    works: bool | None


class _NoSample(Exception):
    """The encoder failed, which says nothing of a decoder from another package."""


def _plain(form: str) -> bytes:
    Image.fromarray(_PICTURE).save(file := io.BytesIO(), form)
    return file.getvalue()


def _heif() -> bytes:
    import pillow_heif

    pillow_heif.from_pillow(Image.fromarray(_PICTURE).convert("RGB")).save(file := io.BytesIO())
    return file.getvalue()


def _tiff(pixels: Any, **options: Any) -> bytes:
    import tifffile

    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


def _dicom(syntax: str, codec: str = "", bits: int = 8, **options: Any) -> bytes:
    """A DICOM file in the transfer syntax of this name, compressed by one of imagecodecs."""
    from pydicom import Dataset, uid
    from pydicom.encaps import encapsulate

    pixels = _PICTURE if bits == 8 else _PICTURE.astype(np.uint16) << (bits - 8)
    header = Dataset()
    header.SOPClassUID = uid.SecondaryCaptureImageStorage
    header.set_pixel_data(pixels, "MONOCHROME2", bits)
    if codec:
        try:
            import imagecodecs

            frame = getattr(imagecodecs, f"{codec}_encode")(pixels, **options)
        except Exception as error:
            raise _NoSample from error
        header.PixelData = encapsulate([bytes(frame)])
    elif syntax == "RLELossless":
        header.compress(uid.RLELossless)
    header.file_meta.TransferSyntaxUID = getattr(uid, syntax)
    header.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()


_LIBJPEG, _OPENJPEG = "pylibjpeg[libjpeg]", "pylibjpeg[openjpeg]"
_SLIDE = "Whole slide"
_SAMPLES: dict[str, tuple[str, Callable[[], bytes]]] = {
    "JPEG": ("pillow", partial(_plain, "JPEG")),
    "PNG": ("pillow", partial(_plain, "PNG")),
    "TIFF": ("pillow", partial(_plain, "TIFF")),
    "16-bit TIFF": (
        "tifffile imagecodecs",
        partial(_tiff, _PICTURE * np.uint16(257), compression="lzw"),
    ),
    "JPEG 2000": ("pillow", partial(_plain, "JPEG2000")),
    "WebP": ("pillow", partial(_plain, "WEBP")),
    "HEIC": ("pillow-heif", _heif),
    _SLIDE: (
        "openslide-python openslide-bin",
        partial(_tiff, np.dstack([_PICTURE] * 3), tile=(32, 32)),
    ),
    "DICOM": ("pydicom", partial(_dicom, "ExplicitVRLittleEndian")),
    "DICOM in RLE": ("pydicom", partial(_dicom, "RLELossless")),
    "DICOM in JPEG": (_LIBJPEG, partial(_dicom, "JPEGBaseline8Bit", "jpeg8")),
    "DICOM in 12-bit JPEG": (
        _LIBJPEG,
        partial(_dicom, "JPEGExtended12Bit", "jpeg8", 12, bitspersample=12),
    ),
    "DICOM in lossless JPEG": (
        _LIBJPEG,
        partial(_dicom, "JPEGLosslessSV1", "jpeg8", lossless=True, predictor=1),
    ),
    "DICOM in JPEG-LS": (_LIBJPEG, partial(_dicom, "JPEGLSLossless", "jpegls")),
    "DICOM in JPEG 2000": (
        _OPENJPEG,
        partial(_dicom, "JPEG2000Lossless", "jpeg2k", codecformat="j2k", reversible=True),
    ),
    "DICOM in HTJ2K": (_OPENJPEG, partial(_dicom, "HTJ2KLossless", "htj2k", reversible=True)),
}


def tried_decoders(scratch: Path) -> list[Decoder]:
    return [
        Decoder(name, package, _reads(name, scratch)) for name, (package, _) in _SAMPLES.items()
    ]


def _reads(name: str, scratch: Path) -> bool | None:
    try:
        content = _SAMPLES[name][1]()
        if name == _SLIDE:
            (file := scratch / "slide.tif").write_bytes(content)
            with Slide(file) as slide:
                image = slide.overview()
        else:
            image = decode(content).image
        return bool(np.abs(np.asarray(image.convert("L"), float) - _PICTURE).mean() < _MAX_ERROR)
    except _NoSample:
        return None
    except Exception:  # A library that is missing or broken can raise anything.
        return False
