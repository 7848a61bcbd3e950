"""Each named model, from picture to embedding, against its makers' own code."""

import numpy as np
import pytest
import timm
import torch
import transformers

from uqcore.backbones.embedding.engines import start_engines
from uqcore.backbones.embedding.precision import min_cosine
from uqcore.backbones.embedding.preprocess import model_input
from uqcore.backbones.loading.weights import find_model
from uqcore.backbones.lookup import backbones_named
from uqcore.data.images.decoding import read_image


@pytest.fixture(scope="module")
def images(shared_data):
    folders = ("cxr-kermany", "fundus-idrid", "histo-ebhi")
    return [read_image(min((shared_data / name).rglob("*.jp*g"))) for name in folders]


def by_transformers(hub, images):
    inputs = transformers.AutoImageProcessor.from_pretrained(hub)(images, return_tensors="pt")
    return transformers.AutoModel.from_pretrained(hub).eval()(**inputs).last_hidden_state[:, 0]


def by_timm(hub, images):
    network = timm.create_model(hub.removeprefix("timm/"), pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return network(torch.stack([transform(image) for image in images]))


@pytest.mark.parametrize(
    ("name", "makers", "makers_hub"),
    [
        ("dinov2-small", by_transformers, "facebook/dinov2-small"),
        ("dinov2-large", by_transformers, "facebook/dinov2-large"),  # Ours is timm's conversion.
        ("vit-base", by_transformers, "google/vit-base-patch16-224"),
        ("resnet50", by_timm, "timm/resnet50.a1_in1k"),
        ("timm:resnet18.a1_in1k", by_timm, "timm/resnet18.a1_in1k"),
    ],
)
def test_embeddings_equal_the_makers(images, name, makers, makers_hub):
    [backbone] = backbones_named([name])
    [engine] = start_engines(find_model(backbone), "cpu")
    pixels = np.stack([model_input(image, backbone.preprocessing) for image in images])
    found = engine.start(pixels, "fp32")()
    with torch.inference_mode():
        expected = makers(makers_hub, images).numpy()
    assert min_cosine(found, expected) > 0.9999
    np.testing.assert_allclose(*np.linalg.norm([found, expected], axis=2), rtol=2e-3)
