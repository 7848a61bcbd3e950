"""DICOM's display pipeline: rescale, then window, then inversion. No header field leaves here."""

import io
from typing import Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, apply_voi, pixel_array

from uqcore.data.greyscale import stretch_to_bytes
from uqcore.errors import UserError

# Validation warnings quote the offending value, which may be a name or an id.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE


def decode_dicom(content: bytes) -> tuple[Image.Image, int]:
    """The first frame, and the number of frames."""
    header = pydicom.dcmread(io.BytesIO(content))
    if "Rows" not in header:
        raise UserError("a DICOM file with no picture in it")
    frame = pixel_array(header, index=0)  # Colour comes back as RGB, converted once.
    if header.PhotometricInterpretation == "PALETTE COLOR":
        colours = apply_color_lut(frame, header)[..., :3]
        shown = stretch_to_bytes(colours, 0, np.iinfo(colours.dtype).max)
    elif header.SamplesPerPixel > 1:
        shown = stretch_to_bytes(frame, 0, 2**header.BitsStored - 1)
    else:
        shown = _windowed(apply_modality_lut(frame, header), header)
        if _is_negative(header):
            shown = 255 - shown
    return Image.fromarray(shown).convert("RGB"), int(header.get("NumberOfFrames") or 1)


def _is_negative(header: pydicom.Dataset) -> bool:
    """Both fields say the same thing, so together they still invert once."""
    return bool(
        header.PhotometricInterpretation == "MONOCHROME1"
        or header.get("PresentationLUTShape") == "INVERSE"
    )


def _windowed(values: NDArray[Any], header: pydicom.Dataset) -> NDArray[np.uint8]:
    if header.get("VOILUTSequence"):
        bits = header.VOILUTSequence[0].LUTDescriptor[2]
        return stretch_to_bytes(apply_voi(np.rint(values).astype(np.int32), header), 0, 2**bits - 1)
    centre, width = _first(header.get("WindowCenter")), _first(header.get("WindowWidth"))
    if centre is None or width is None or width <= 0:
        # With no window, 8-bit values are already meant for a screen; others span their range.
        if header.BitsStored == 8 and _is_unscaled(header):
            return values.astype(np.uint8)
        return stretch_to_bytes(values)
    function = header.get("VOILUTFunction") or "LINEAR"
    if function == "SIGMOID":
        return stretch_to_bytes(np.tanh(2 * (values - centre) / width), -1, 1)
    if function == "LINEAR":
        centre, width = centre - 0.5, max(width - 1, 1e-3)
    return stretch_to_bytes(values, centre - width / 2, centre + width / 2)


def _is_unscaled(header: pydicom.Dataset) -> bool:
    return (
        header.PixelRepresentation == 0
        and not header.get("ModalityLUTSequence")
        and _first(header.get("RescaleSlope")) in (None, 1)
        and _first(header.get("RescaleIntercept")) in (None, 0)
    )


def _first(value: Any) -> float | None:
    if isinstance(value, MultiValue):
        value = value[0] if value else None
    return None if value in (None, "") else float(value)
