import io

import numpy as np
import pytest
from PIL import Image

from tests.data.files import encoded
from uqcore.data.images.decoding import UnreadableImage, as_jpeg, decode, read_image
from uqcore.data.parallel import in_threads

COLOURS = np.random.default_rng(0).integers(0, 256, (6, 9, 3), dtype=np.uint8)
RAMP = np.array([[0, 819, 1638, 4095]])


def shown(image, form, **options):
    picture = decode(encoded(image, form, **options)).image
    assert picture.mode == "RGB"
    return np.asarray(picture).astype(int)


@pytest.mark.parametrize("form", ["PNG", "TIFF", "BMP", "GIF", "PPM", "JPEG2000"])
def test_lossless_files_keep_every_value_whatever_their_suffix(form, tmp_path):
    Image.fromarray(COLOURS).save(tmp_path / "scan.jpg", form)
    assert np.array_equal(read_image(tmp_path / "scan.jpg"), COLOURS)


@pytest.mark.parametrize(("mode", "colour"), [("RGB", (255, 0, 0)), ("CMYK", (0, 255, 255, 0))])
def test_a_red_jpeg_is_red(mode, colour):
    assert np.abs(shown(Image.new(mode, (16, 16), colour), "JPEG") - (255, 0, 0)).max() <= 3


@pytest.mark.parametrize(
    ("dtype", "form"),
    [("<u2", "PNG"), ("<u2", "TIFF"), (">u2", "TIFF"), ("<i4", "TIFF"), ("<f4", "TIFF")],
)
def test_twelve_bit_grey_is_scaled_and_not_clipped(dtype, form):
    assert shown(Image.fromarray(RAMP.astype(dtype)), form)[0, :, 1].tolist() == [0, 51, 102, 255]


def test_a_deep_tiff_whose_zero_is_white_is_inverted():
    values = shown(Image.fromarray(RAMP.astype("<u2")), "TIFF", tiffinfo={262: 0})
    assert values[0, :, 0].tolist() == [255, 204, 153, 0]


def test_missing_float_values_are_black():
    values = np.array([[np.nan, 1, 1.2, 2]], dtype=np.float32)
    assert shown(Image.fromarray(values), "TIFF")[0, :, 0].tolist() == [0, 0, 51, 255]


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
def test_exif_rotation_is_applied_once(form):
    exif = Image.Exif()
    exif[274] = 6
    assert np.array_equal(shown(Image.fromarray(COLOURS), form, exif=exif), np.rot90(COLOURS, -1))


@pytest.mark.parametrize(
    ("mode", "colour", "expected"),
    [("RGBA", (200, 100, 50, 51), [40, 20, 10]), ("LA", (200, 51), [40, 40, 40])],
)
def test_alpha_is_laid_over_black(mode, colour, expected):
    assert shown(Image.new(mode, (2, 2), colour), "PNG")[0, 0].tolist() == expected


def test_a_palette_is_expanded():
    assert np.array_equal(shown(Image.fromarray(COLOURS).quantize(256), "PNG"), COLOURS)


def test_a_stack_says_which_frame_was_used():
    first, second = Image.new("L", (4, 4), 10), Image.new("L", (4, 4), 200)
    picture = decode(encoded(first, "TIFF", save_all=True, append_images=[second]))
    assert picture.image.getpixel((0, 0)) == (10, 10, 10)
    assert "2 frames" in picture.note


def test_a_large_jpeg_shrinks_but_keeps_the_side_asked_for():
    content = encoded(Image.new("RGB", (2000, 1200)), "JPEG")
    assert decode(content, 256).image.size == (500, 300)


def test_a_thumbnail_keeps_proportions_and_drops_comments():
    content = encoded(Image.new("RGB", (448, 100)), "JPEG", comment="Jane Doe")
    thumbnail = as_jpeg(decode(content).image)
    assert Image.open(io.BytesIO(thumbnail)).size == (224, 50)
    assert b"Jane Doe" not in thumbnail


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a JPEG"),
        (b"<html>", "not a JPEG"),
        (encoded(Image.fromarray(COLOURS), "PNG")[:90], "damaged"),
        (None, "cannot be opened"),
    ],
)
def test_an_unreadable_file_is_named_with_the_cause(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(UnreadableImage, match=f"bad.png: {cause}"):
        read_image(tmp_path / "bad.png")


def test_threads_keep_the_order_and_pass_over_an_unreadable_image():
    work = [lambda k=k: decode(b"") if k == 3 else k for k in range(20)]
    results = list(in_threads(work, ahead=4))
    assert isinstance(results.pop(3), UnreadableImage)
    assert results == [k for k in range(20) if k != 3]
