import copy
import random

import numpy as np
import pytest
import timm
import torch
import torchvision
import transformers
from PIL import Image
from torch import nn
from torchvision import transforms

from tests.backbones.builders import TO_TENSOR, Net
from uqcore.backbones.embedding.engines import start_engines
from uqcore.backbones.embedding.preprocess import model_input
from uqcore.backbones.loading.classifier import checkpoint_classifier
from uqcore.backbones.loading.user_module import module_model
from uqcore.backbones.record import Backbone, Preprocessing
from uqcore.errors import UserError

IMAGE = Image.fromarray(np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8))
ABC = ("a", "b", "c")
SIDE_32 = transforms.Compose([transforms.Resize((32, 32)), transforms.ToTensor()])


class Then(nn.Module):
    def __init__(self, network, function):
        super().__init__()
        self.network, self.function = network, function

    def forward(self, images):
        return self.function(self.network(images))


def embedding(model, image=IMAGE, precision="fp32"):
    recipe = model.backbone.preprocessing
    inputs = model.transform(image) if model.transform else model_input(image, recipe)
    return start_engines(model, "cpu")[0].start(np.stack([inputs]), precision)()


def logits(model, **options):
    return embedding(model, **options) @ model.classifier.weights.T + model.classifier.bias


def forward(module, transform):
    with torch.no_grad():
        return copy.deepcopy(module).eval()(transform(IMAGE)[None])


def test_a_timm_model_brings_its_preprocessing_and_loses_its_classifier():
    module = timm.create_model("test_resnet", num_classes=3)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    model = module_model(module, None)
    assert module.num_classes == 3
    module.reset_classifier(0)
    np.testing.assert_allclose(embedding(model), forward(module, transform), atol=1e-5)


def test_a_preprocessing_record_prepares_images_as_torchvision_does():
    module, recipe = Net(), Preprocessing(12, 12, "bilinear", (0.4,) * 3, (0.2,) * 3)
    vector = embedding(module_model(module, recipe))
    np.testing.assert_allclose(vector, forward(module, TO_TENSOR), atol=1e-5)


@pytest.mark.parametrize(
    ("make", "link"),
    [
        (lambda: torchvision.models.mobilenet_v3_small(num_classes=3), ""),
        (lambda: timm.create_model("test_vit", num_classes=3, img_size=32), ""),
        (lambda: nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(3, 3, 1, bias=False)), ""),
        (lambda: Then(Net(), torch.squeeze), ""),
        (lambda: nn.Sequential(Net(), nn.LogSoftmax(dim=1)), "softmax"),
    ],
)
def test_the_last_layer_is_found(make, link):
    module = make()
    model = module_model(module, SIDE_32, ABC)
    expected = forward(module, SIDE_32).reshape(1, 3)
    kept = torch.from_numpy(logits(model))
    np.testing.assert_allclose(kept.log_softmax(1) if link else kept, expected, atol=1e-5)
    assert model.classifier.link == link


def test_a_transformers_classifier_works_with_its_processor():
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "image_size": 32}
    config = transformers.ViTConfig(intermediate_size=8, num_labels=3, **sizes)
    module = transformers.ViTForImageClassification(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    expected = module(**processor(IMAGE, return_tensors="pt")).logits.detach()
    np.testing.assert_allclose(logits(module_model(module, processor, ABC)), expected, atol=1e-5)


def test_a_kept_head_runs_in_half_precision():
    model = module_model(Net(), TO_TENSOR, ABC)
    np.testing.assert_allclose(logits(model, precision="bf16"), logits(model), atol=0.05)


def test_an_output_that_is_linear_only_on_some_images_is_refused_on_the_others():
    model = module_model(Then(Net(), lambda out: out.clamp(-9, 9)), TO_TENSOR, ABC)
    [engine] = start_engines(model, "cpu")
    with pytest.raises(UserError, match="head cannot be kept"):
        engine.start(np.stack([model.transform(IMAGE) * 1e4]), "fp32")()


def test_the_key_follows_the_weights_the_code_and_the_transform_and_nothing_else():
    module = Net()
    key = module_model(module, TO_TENSOR).key
    module.eval()(torch.ones(5, 3, 12, 12))
    for same in (module, nn.DataParallel(module), copy.deepcopy(module).double()):
        assert module_model(same, lambda image: TO_TENSOR(image)).key == key
    changed = [copy.deepcopy(module) for _ in range(4)]
    changed[0].last.bias.data[0] += 1e-6
    changed[1].convolution[1].running_mean += 1
    changed[2].activation = torch.tanh
    changed[3].scale = torch.tensor(2.0)
    keys = [module_model(each, TO_TENSOR).key for each in changed]
    keys += [module_model(Then(module, lambda x, k=k: x * k), TO_TENSOR).key for k in (2, 3)]
    keys.append(
        module_model(module, lambda image: TO_TENSOR(image.convert("L").convert("RGB"))).key
    )
    assert len({key, *keys}) == 8


def test_the_users_random_numbers_are_left_alone():
    module, state = Net(), torch.get_rng_state()
    module_model(module, TO_TENSOR, ABC)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("module", "preprocess", "message"),
    [
        (Net(), None, "needs its preprocessing"),
        (Net(), transforms.Resize((8, 8)), "must return a tensor"),
        (Net(), transforms.Normalize(0, 1), "fails on a 97 × 61 RGB PIL image"),
        (Net(), transforms.ToTensor(), "several shapes"),
        (Net(), transforms.Compose([transforms.RandomHorizontalFlip(0.001), TO_TENSOR]), "random"),
        (Net(), lambda image: TO_TENSOR(image) + random.random(), "random"),
        (Net(), lambda image: TO_TENSOR(image)[:1], r"shape \(1, 12, 12\)"),
        (Net(), Preprocessing(crop=384), "at least `crop`"),
        (Net(), Preprocessing(std=0.5), "three numbers"),
        (nn.Conv2d(3, 4, 1), TO_TENSOR, "Add its pooling"),
        (Then(Net(), lambda out: (out, out)), TO_TENSOR, "returns a tuple"),
        (Then(Net(), nn.functional.dropout), TO_TENSOR, "different outputs"),
        (Then(Net(), lambda out: out - out.mean(dim=0)), TO_TENSOR, "different outputs"),
        (Then(Net(), lambda out: 2 * out), TO_TENSOR, "head cannot be kept"),
        (Net().state_dict(), TO_TENSOR, "plain torch.nn.Module"),
    ],
)
def test_mistakes_get_a_remedy(module, preprocess, message):
    with pytest.raises(UserError, match=message):
        module_model(module, preprocess, ABC)


def saved(tmp_path, architecture, classes=3, **arguments):
    module = timm.create_model(architecture, num_classes=classes, **arguments).eval()
    torch.save(module.state_dict(), tmp_path / "best.pth")
    backbone = Backbone("mine", architecture, arguments, Preprocessing(32, 32))
    return module, backbone, tmp_path / "best.pth"


@pytest.mark.parametrize("architecture", ["test_convnext", "test_efficientnet"])
def test_a_checkpoints_classifier_is_timms(tmp_path, architecture):
    module, backbone, file = saved(tmp_path, architecture)
    classifier = checkpoint_classifier(backbone, file)
    assert np.array_equal(classifier.weights, module.get_classifier().weight.detach())
    assert np.array_equal(classifier.bias, module.get_classifier().bias.detach())


def test_a_checkpoint_with_no_classifier_or_two_is_refused(tmp_path):
    with pytest.raises(UserError, match="holds no classifier"):
        checkpoint_classifier(*saved(tmp_path, "test_resnet", classes=0)[1:])
    distilled = saved(tmp_path, "deit_tiny_distilled_patch16_224", img_size=32, depth=1)
    with pytest.raises(UserError, match="head cannot be kept"):
        checkpoint_classifier(*distilled[1:])
