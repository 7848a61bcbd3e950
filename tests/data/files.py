"""Image files written byte by byte, for forms that Pillow cannot save or would save its own way."""

import io
import struct
import zlib

import numpy as np
import pydicom
from pydicom.uid import SecondaryCaptureImageStorage


def encoded(image, form, **options):
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


def dicom_header(values, photometric="MONOCHROME2", **fields):
    header = pydicom.Dataset()
    header.set_pixel_data(values, photometric, values.itemsize * 8)
    header.SOPClassUID = SecondaryCaptureImageStorage
    header.update(fields)
    return header


def saved(header):
    buffer = io.BytesIO()
    header.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def dicom(values, photometric="MONOCHROME2", **fields):
    return saved(dicom_header(values, photometric, **fields))


def png(width, height, depth, colour_type, pixels):
    def chunk(kind, body):
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", zlib.compress(pixels)) + chunk(b"IEND", b"")


def tiff(*pages, order="<", deflate=False):
    """Each page is an array, and tags to add: numbers or text."""
    file = bytearray(b"II*\0" if order == "<" else b"MM\0*")
    link = len(file)
    file += bytes(4)
    for values, extra in pages:
        height, width, samples = np.atleast_3d(values).shape
        body = values.astype(values.dtype.newbyteorder(order)).tobytes()
        body = zlib.compress(body) if deflate else body
        start, size = (324, 325) if 322 in extra else (273, 279)
        tags = {256: width, 257: height, 258: values.itemsize * 8, 259: 8 if deflate else 1}
        tags |= {262: 2 if samples > 1 else 1, 277: samples, start: len(file), size: len(body)}
        tags |= {339: "uif".index(values.dtype.kind) + 1} | extra
        file += body
        entries = b""
        for tag, value in sorted(tags.items()):
            if isinstance(value, str):
                entries += struct.pack(f"{order}HHII", tag, 2, len(value) + 1, len(file))
                file += value.encode() + b"\0"
            else:
                entries += struct.pack(f"{order}HHII", tag, 4, 1, value)
        struct.pack_into(f"{order}I", file, link, len(file))
        file += struct.pack(f"{order}H", len(tags)) + entries
        link = len(file)
        file += bytes(4)
    return bytes(file)
