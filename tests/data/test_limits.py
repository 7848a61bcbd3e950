"""Past a limit, the refusal comes before the memory or the time is spent."""

import io
import json
import os
import subprocess
import sys
import zlib

import numpy as np
import openpyxl
import pytest
from PIL import Image
from pydicom.uid import DeflatedExplicitVRLittleEndian

from tests.data.builders import made_up
from tests.data.files import dicom, dicom_header, encoded, png, saved, tiff
from uqcore.data import limits
from uqcore.data.images.decoding import decode
from uqcore.data.tables import sheets
from uqcore.errors import UserError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")

DOT = np.zeros((1, 1), dtype="u1")
CAPPED = """
import json, resource, sys
from pathlib import Path
import psutil, uqcore.data.images.dicom, uqcore.data.tables.workbooks
from uqcore import *
from uqcore.data.read_options import ReadOptions
from uqcore.data.readers.dispatch import read_source

cap = psutil.Process().memory_info().data + 600 * 10**6
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
refusals = {}
for path in Path(sys.argv[1]).iterdir():
    try:
        if path.is_dir() or path.suffix in (".csv", ".xlsx", ".npz"):
            read_source(path, ReadOptions(), path, print)
        else:
            uqcore.read_image(path)
    except uqcore.UserError as error:
        refusals[path.name] = str(error)
print(json.dumps(refusals))
"""
REFUSALS = {
    "wide.png": "120 million pixels",
    "vast.png": "120 million pixels",
    "wide.jpg": "120 million pixels",
    "wide.tif": "120 million pixels",
    "wide.dcm": "120 million pixels",
    "long.tif": "5,000 frames",
    "long.dcm": "5,000 frames",
    "heavy.png": "1,000 MB",
    "deflated.dcm": "1,000 MB",
    "heavy.csv": "the limit is 500 MB",
    "crowded.csv": "limit of 50 million cells",
    "sparse.xlsx": "limit of 50 million cells",
    "classes": "1,001 classes",
    "findings.npz": "1,001 classes",
}


def wide_jpeg():
    content = bytearray(encoded(Image.new("L", (8, 8)), "JPEG"))
    size = content.index(b"\xff\xc0") + 5
    content[size : size + 4] = (12_000).to_bytes(2) * 2
    return content


def deflated_dicom():
    header = dicom_header(DOT)
    header.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    content, packer = saved(header), zlib.compressobj(wbits=-15)
    meta = 144 + int.from_bytes(content[140:144], "little")
    megabyte = packer.compress(bytes(10**6)) + packer.flush(zlib.Z_FULL_FLUSH)
    return content[:meta] + megabyte * 3000


def sparse_workbook():
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for row in range(1, 5000):
        workbook.active.cell(row, 1, "a")
    workbook.active["XFD1"] = "stray"
    workbook.save(buffer)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    root = tmp_path_factory.mktemp("limits")
    contents = {
        "wide.png": png(11_000, 11_000, 8, 2, b""),
        "vast.png": png(200_000, 200_000, 8, 2, b""),
        "wide.jpg": wide_jpeg(),
        "wide.tif": tiff((DOT, {256: 90_000, 257: 90_000})),
        "wide.dcm": dicom(DOT, Rows=60_000, Columns=60_000),
        "long.tif": tiff(*[(DOT, {})] * (limits.MAX_FRAMES + 1)),
        "long.dcm": dicom(DOT, NumberOfFrames=10**9),
        "heavy.png": b"",
        "deflated.dcm": deflated_dicom(),
        "heavy.csv": b"",
        "crowded.csv": (b"12," * 999 + b"12\n") * 50_001,
        "sparse.xlsx": sparse_workbook(),
    }
    for name, content in contents.items():
        (root / name).write_bytes(content)
    os.truncate(root / "heavy.png", limits.MAX_IMAGE_BYTES + 1)
    os.truncate(root / "heavy.csv", limits.MAX_TABLE_BYTES + 1)
    for k in range(1001):
        (root / "classes" / str(k)).mkdir(parents=True)
        (root / "classes" / str(k) / f"{k}.png").touch()
    np.savez(root / "findings.npz", test_images=DOT[None], test_labels=np.ones((1, 1001), int))
    command = [sys.executable, "-c", CAPPED, str(root)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


@pytest.mark.parametrize("name", REFUSALS)
@pytest.mark.slow
def test_the_refusal_states_the_limit(name, refusals):
    assert REFUSALS[name] in refusals[name]


def test_what_is_just_within_the_limits_is_taken():
    assert len(made_up(1000, label=[str(k) for k in range(1000)]).classes) == 1000
    assert "5000 frames" in decode(dicom(np.zeros((5000, 1, 2), dtype="u1"))).note


def test_quoted_separators_and_empty_rows_are_not_counted_as_cells(tmp_path, monkeypatch):
    table = tmp_path / "labels.csv"
    table.write_text('image,label\n\n,\n1.png,"a,b,\nc,d,e"\n2.png,f\n')
    for module in (limits, sheets):
        monkeypatch.setattr(module, "MAX_TABLE_CELLS", 6)
    assert sheets.read_sheet(table, "image".__eq__).shape == (2, 2)
    table.write_text(table.read_text() + "3.png,g\n")
    with pytest.raises(UserError, match="million cells"):
        sheets.read_sheet(table, "image".__eq__)
