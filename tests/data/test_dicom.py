import io

import numpy as np
import pydicom
import pytest
from pydicom.uid import SecondaryCaptureImageStorage

from uqcore.data.images import UnreadableImage, decode, read_image

WINDOW = {"WindowCenter": 40, "WindowWidth": 400}


def dicom(values, photometric="MONOCHROME2", **fields):
    header = pydicom.Dataset()
    header.set_pixel_data(values, photometric, values.itemsize * 8)
    header.SOPClassUID = SecondaryCaptureImageStorage
    header.update(fields)
    buffer = io.BytesIO()
    header.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def greys(values, dtype, *args, **fields):
    content = dicom(np.array([values], dtype=dtype), *args, **fields)
    return np.asarray(decode(content).image)[0, :, 0].tolist()


def linear_window(value, centre, width):
    return round(255 * min(1, max(0, (value - (centre - 0.5)) / (width - 1) + 0.5)))


def test_rescale_comes_before_the_window():
    stored = [0, 432, 450, 532, 600, 2000]
    expected = [linear_window(2 * value - 1024, 40, 400) for value in stored]
    assert greys(stored, "u2", RescaleSlope=2, RescaleIntercept=-1024, **WINDOW) == expected


def test_the_first_of_several_windows_is_used_on_signed_values():
    stored = [-1000, -100, 0, 200]
    found = greys(stored, "i2", WindowCenter=[40, -600], WindowWidth=[400, 1500])
    assert found == [linear_window(value, 40, 400) for value in stored]


def test_a_sigmoid_window():
    stored = [-300, 0, 90, 500]
    expected = [round(255 / (1 + np.exp(-4 * (value - 40) / 400))) for value in stored]
    assert greys(stored, "i2", VOILUTFunction="SIGMOID", **WINDOW) == expected


def test_a_lookup_table_wins_over_the_window():
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [3, 10, 12])
    table.add_new("LUTData", "US", [0, 819, 4095])
    assert greys([5, 11, 99], "u2", VOILUTSequence=[table], **WINDOW) == [0, 51, 255]


@pytest.mark.parametrize("fields", [{}, {"PresentationLUTShape": "INVERSE"}])
def test_monochrome1_is_inverted_once_after_the_window(fields):
    expected = [255 - linear_window(value, 40, 400) for value in (0, 100, 900)]
    assert greys([0, 100, 900], "u2", "MONOCHROME1", **WINDOW, **fields) == expected


def test_with_no_window_deep_values_span_their_range():
    assert greys([1000, 1200, 2000], "u2") == [0, 51, 255]


@pytest.mark.parametrize("fields", [{}, {"RescaleSlope": 1, "RescaleIntercept": 0}])
def test_with_no_window_bytes_are_unchanged(fields):
    assert greys([20, 30, 90, 91], "u1", **fields) == [20, 30, 90, 91]


def test_ybr_becomes_rgb_once():
    content = dicom(np.full((2, 2, 3), (76, 85, 255), dtype="u1"), "YBR_FULL")
    assert decode(content).image.getpixel((0, 0)) == pytest.approx((255, 0, 0), abs=2)


def test_three_grey_frames_are_not_taken_for_colour():
    frames = np.stack([np.full((4, 3), value, dtype="u1") for value in (10, 100, 200)])
    picture = decode(dicom(frames))
    assert (picture.image.size, picture.image.getpixel((0, 0))) == ((3, 4), (10, 10, 10))
    assert "3 frames" in picture.note


def test_a_cut_file_is_refused():
    with pytest.raises(UnreadableImage, match="damaged"):
        decode(dicom(np.zeros((20, 20), dtype="u2"))[:-100])


@pytest.mark.parametrize(
    "name",
    ["RG3_J2KI", "MR2_J2KI", "JPEG-LL", "JPGLosslessP14SV1_1s_1f_8b", "US1_J2KI",
     "examples_rgb_color", "examples_palette", "examples_ybr_color"],
)  # fmt: skip
def test_real_files_show_a_picture_on_a_dark_ground(name, shared_data):
    path = shared_data / "uploads" / f"{name}.dcm"
    header, values = pydicom.dcmread(path), np.asarray(read_image(path))
    assert values.shape == (header.Rows, header.Columns, 3)
    assert values.max() > 150
    assert (values.max(axis=2) < 30).mean() > 0.1


def test_a_real_negative_looks_like_its_converted_copies(shared_data):
    names = ("RG1_J2KI.dcm", "RG1_converted_16bit.png", "RG1_converted_16bit.tif")
    small = [np.ravel(read_image(shared_data / "uploads" / n).resize((64, 64))) for n in names]
    assert np.corrcoef(small).min() > 0.98
