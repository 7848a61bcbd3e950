"""Opening a DICOM file, and refusing from its header what is no single picture."""

import io
import zlib

import pydicom
from pydicom import uid
from pydicom.filereader import read_dataset

from uqcore.data import limits
from uqcore.errors import UserError

# Validation warnings quote the offending value, which may be a name or an id.
pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE

_PREAMBLE, _PIECE = 132, 1 << 16
_SLICED_MODALITIES = ("CT", "MR", "PT", "OPT", "RTDOSE")
_VOLUME_CLASSES = (
    uid.BreastTomosynthesisImageStorage,
    uid.EnhancedUSVolumeStorage,
    uid.XRay3DAngiographicImageStorage,
    uid.XRay3DCraniofacialImageStorage,
    uid.ParametricMapStorage,
)
_SLICED_IMAGE_TYPES = {"VOLUME", "RECON TOMO", "RECON GATED TOMO", "TOMOSYNTHESIS"}


def open_dicom(content: bytes) -> tuple[pydicom.Dataset, int]:
    """The parsed file, and its number of frames."""
    _check_inflated_size(content)
    header = pydicom.dcmread(io.BytesIO(content), force=True)
    if "TransferSyntaxUID" not in header.file_meta:
        implicit, _ = header.original_encoding
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        header.file_meta.TransferSyntaxUID = syntax
    if "Rows" not in header:
        raise UserError("a DICOM file with no picture in it, or one that is cut short")
    frames = max(1, int(header.get("NumberOfFrames") or 1))
    _refuse_other_kinds(header, frames)
    limits.check_size(header.Columns, header.Rows, frames)
    return header, frames


def _refuse_other_kinds(header: pydicom.Dataset, frames: int) -> None:
    kind, modality = header.get("SOPClassUID"), header.get("Modality")
    if kind == uid.VLWholeSlideMicroscopyImageStorage or (modality == "SM" and frames > 1):
        raise UserError(limits.WHOLE_SLIDE)
    if kind == uid.SegmentationStorage or modality == "SEG":
        raise UserError("a DICOM segmentation, which is a mask: give the image that it outlines")
    if header.file_meta.TransferSyntaxUID in uid.MPEGTransferSyntaxes:
        raise UserError(limits.VIDEO)
    sliced = modality in _SLICED_MODALITIES or kind in _VOLUME_CLASSES
    if frames > 1 and (sliced or _SLICED_IMAGE_TYPES.intersection(header.get("ImageType") or ())):
        raise UserError(limits.VOLUME)


def _check_inflated_size(content: bytes) -> None:
    """Refuses a deflated file that is too large once inflated. pydicom would inflate it whole."""
    file = io.BytesIO(content)
    file.seek(_PREAMBLE if content[_PREAMBLE - 4 : _PREAMBLE] == b"DICM" else 0)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while piece := file.read(_PIECE):
        size += len(inflater.decompress(piece))
        if size > limits.MAX_IMAGE_BYTES:
            raise UserError(limits.TOO_MANY_BYTES)
