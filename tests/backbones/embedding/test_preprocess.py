import numpy as np
import pytest
from PIL import Image
from torchvision import transforms

from uqcore.backbones.embedding.preprocess import model_input
from uqcore.backbones.record import Preprocessing


@pytest.mark.parametrize("size", [(1, 1), (28, 28), (3, 5000), (1001, 333), (225, 224)])
@pytest.mark.parametrize("resize", [224, 256])
def test_any_shape_of_image_fills_the_crop(size, resize):
    pixels = model_input(Image.new("RGB", size, (10, 20, 30)), Preprocessing(resize))
    assert pixels.shape == (224, 224, 3)
    assert (pixels == np.array([10, 20, 30])).all()


@pytest.mark.parametrize("size", [(301, 200), (97, 230), (20, 20)])
def test_resizing_whole_gives_torchvisions_very_pixels(size):
    pixels = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
    image, recipe = Image.fromarray(pixels), Preprocessing(37, 32, "bilinear", resize_whole=True)
    expected = transforms.CenterCrop(32)(transforms.Resize(37)(image))
    assert np.array_equal(model_input(image, recipe), np.asarray(expected))
