import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from PIL import Image

from uqcore.backbones.embedding.engines import start_engines
from uqcore.backbones.embedding.preprocess import model_input
from uqcore.backbones.loading.network import load
from uqcore.backbones.loading.weights import find_model
from uqcore.backbones.lookup import backbones_named, may_have_seen_data, notes_on
from uqcore.backbones.record import Backbone
from uqcore.errors import UserError

OWN = 'architecture = "test_resnet"\nweights = "best.pth"\n'


@pytest.fixture
def tuned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    network = timm.create_model("test_resnet", num_classes=3).eval()
    torch.save(
        {"state_dict": {f"model.{k}": v for k, v in network.state_dict().items()}}, "best.pth"
    )
    return network


def from_toml(text, weights=None):
    Path("mine.toml").write_text(text)
    return backbones_named(["mine.toml"], weights)[0]


def test_names_are_kept_in_order_and_none_is_the_default():
    assert [b.name for b in backbones_named(["uni", "mrm", "uni"])] == ["uni", "mrm"]
    [default] = backbones_named([])
    assert (default.name, may_have_seen_data(default), notes_on(default)) == (
        "dinov2-small",
        False,
        (),
    )


def test_a_fine_tune_embeds_as_timm_does_from_any_folder(tuned, monkeypatch):
    [backbone] = backbones_named(["timm:test_resnet"], "best.pth")
    assert may_have_seen_data(backbone)
    assert "probe replaces the checkpoint's own classifier" in notes_on(backbone)[0]
    monkeypatch.chdir("/")
    rebuilt = Backbone.from_fields(json.loads(json.dumps(asdict(backbone))))
    assert rebuilt == backbone
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 14, 3), dtype="u1"))
    image = image.resize((301, 200))
    [engine] = start_engines(find_model(rebuilt), "cpu")
    found = engine.start(np.stack([model_input(image, rebuilt.preprocessing)]), "fp32")()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(tuned))
    tuned.reset_classifier(0)
    np.testing.assert_allclose(found, tuned(transform(image)[None]).detach(), atol=1e-3)


def test_a_squashed_crop_is_timms():
    [backbone] = backbones_named(["timm:convnext_large_mlp.clip_laion2b_augreg_ft_in1k_384"])
    assert backbone.preprocessing.squash
    recipe = type(backbone.preprocessing)(40, 32, squash=True)
    image = Image.fromarray(np.random.default_rng(0).integers(256, size=(50, 90, 3), dtype="u1"))
    expected = image.resize((40, 40), Image.Resampling.BICUBIC).crop((4, 4, 36, 36))
    np.testing.assert_allclose(model_input(image, recipe), np.asarray(expected, float), atol=1)


def test_fine_tunes_have_names_of_their_own(tuned):
    [first] = backbones_named(["resnet50"], "best.pth")
    torch.save({"other": torch.ones(1)}, "best.pth")
    [second] = backbones_named(["resnet50"], "best.pth")
    assert len({"resnet50", first.name, second.name}) == 3


@pytest.mark.parametrize(
    ("name", "file", "tensor", "makers"),
    [
        ("mrm", "anything.pth", "norm.weight", True),
        ("mrm", "MRM.pth", "head.weight", False),
        ("uni", "pytorch_model.bin", "norm.weight", True),
        ("uni", "pytorch_model.bin", "head.weight", False),
        ("uni", "epoch9.bin", "norm.weight", False),
        ("biomedclip", "open_clip_pytorch_model.bin", "norm.weight", False),
    ],
)
def test_the_makers_file_is_told_from_a_fine_tune(name, file, tensor, makers, tmp_path):
    torch.save({tensor: torch.ones(1)}, tmp_path / file)
    [backbone] = backbones_named([name], tmp_path / file)
    assert (backbone.name == name) == makers != may_have_seen_data(backbone)
    assert find_model(backbone).file == tmp_path / file


@pytest.mark.parametrize(
    ("names", "weights", "message"),
    [
        (["unii"], None, "no backbone 'unii'.*uni, .*timm:<name>"),
        (["timm:resnet18.wrong"], None, "Close names: .*resnet18"),
        (["timm:"], None, "timm has no model"),
        (["absent.toml"], None, "Cannot read"),
        ([], "best.pth", "exactly one"),
        (["uni", "mrm"], "best.pth", "exactly one"),
        (["uni"], "gone.pth", "no file at"),
        (["pixel-baseline"], "best.pth", "has no weights"),
    ],
)
def test_mistakes_get_a_remedy(tuned, names, weights, message):
    with pytest.raises(UserError, match=message):
        backbones_named(names, weights)


def test_a_record_finds_its_weights_beside_it(tuned, tmp_path, monkeypatch):
    from_toml(OWN + 'domain = "CXR"\nhas_seen = ["polcovid"]\n[preprocessing]\ncrop = 64')
    monkeypatch.chdir("/")
    [backbone] = backbones_named([str(tmp_path / "mine.toml")])
    assert (backbone.name, backbone.domain, backbone.has_seen) == (
        "mine",
        "chest-xray",
        ("polcovid",),
    )
    assert backbone.preprocessing.resize == 64
    assert notes_on(backbone)
    assert not may_have_seen_data(backbone)
    assert torch.equal(
        load(backbone, find_model(backbone).file).conv1[0].weight, tuned.conv1[0].weight
    )


def test_a_record_takes_from_its_base_what_it_does_not_say(tuned):
    backbone = from_toml('base = "rad-dino"\nhas_seen = ["polcovid"]', "best.pth")
    assert (backbone.preprocessing.crop, backbone.layout, backbone.hub) == (518, "transformers", "")
    assert {"polcovid", "rsna-pneumonia"} <= set(backbone.has_seen)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name = ", "not valid TOML"),
        ('weights = "best.pth"', "either `base`"),
        ('architecture = "test_resnet"', "Give `weights`"),
        (OWN + 'name = "uni"', "built-in"),
        (OWN + 'license = "MIT"', "no field 'license'.*licence"),
        (OWN + 'has_seen = "idrid"', "must be a list"),
        (OWN + 'pooling = "max"', "must be one of"),
        (OWN + "preprocessing.std = [0, 1, 1]", "above 0"),
        (OWN + "preprocessing.resize = 100", "at least `crop`"),
        (OWN + 'arguments.checkpoint_path = "best.pth"', "Remove checkpoint_path"),
        (OWN + "arguments.wings = 2", "timm cannot build"),
        (OWN + 'pooling = "mean"', "cannot embed"),
        (OWN + 'arguments.global_pool = ""', "not a vector"),
    ],
)
def test_a_faulty_record_is_refused(tuned, text, message):
    with pytest.raises(UserError, match=message):
        start_engines(find_model(from_toml(text)), "cpu")


@pytest.mark.parametrize("name", ["ctranspath", "mrm", "biovfm"])
def test_a_file_that_does_not_download_says_where_it_is(name, monkeypatch):
    monkeypatch.delenv("UQCORE_WEIGHTS", raising=False)
    with pytest.raises(UserError, match=r"README of .* --weights"):
        find_model(*backbones_named([name]))
