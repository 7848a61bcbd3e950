"""Random checkpoints under the makers' tensor names, against a ViT written without timm."""

import argparse
import re
from dataclasses import replace

import pytest
import torch

from tests.backbones.builders import narrowed
from tests.backbones.reference_vit import norm, random_vit, tokens_of
from uqcore.backbones.catalogue import BACKBONES
from uqcore.backbones.loading.network import load, pooled_features
from uqcore.backbones.loading.weights import find_model
from uqcore.errors import UserError

SPARE = torch.ones(3)


def flat(tensors):
    return tensors


def with_head(tensors):
    return tensors | {"head.weight": SPARE, "head.bias": SPARE}


def mae(tensors):
    decoder = ("mask_token", "decoder_pos_embed", "decoder_blocks.0.norm1.weight")
    return {"model": tensors | dict.fromkeys(decoder, SPARE), "args": argparse.Namespace(lr=1)}


def mrm(tensors):
    return mae(tensors | {"bert_encoder.model.bias": SPARE, "bert_mlp.weight": SPARE})


def teacher(tensors):
    backbone = {f"backbone.{k}": v for k, v in (tensors | {"mask_token": SPARE}).items()}
    return {"teacher": backbone | {"dino_head.mlp.0.bias": SPARE, "ibot_head.mlp.0.bias": SPARE}}


def chunked_teacher(tensors):
    renamed = {}
    for name, tensor in teacher(tensors)["teacher"].items():
        name = re.sub(r"blocks\.(\d)", lambda n: f"blocks.{int(n[1]) // 2}.{n[1]}", name)
        if tensors["cls_token"].shape[-1] == 384:
            name = name.replace("fc1", "w12").replace("fc2", "w3")
        renamed["module." + name.replace("reg_token", "register_tokens")] = tensor
    return {"teacher": renamed}


def class_token(tensors, tokens):
    return norm(tensors, "norm", tokens)[:, 0]


def fresh_mean(tensors, tokens):
    first = 1 + (tensors["reg_token"].shape[1] if "reg_token" in tensors else 0)
    return norm({}, "", tokens[:, first:].mean(1))


def class_and_mean(tensors, tokens):
    tokens = norm(tensors, "norm", tokens)
    return torch.cat([tokens[:, 0], tokens[:, 5:].mean(1)], 1)


def agree(backbone, file, tensors, heads, placed, pooling):
    images = torch.randn(2, 3, 224, 224, generator=torch.Generator().manual_seed(1))
    found = pooled_features(load(backbone, file), backbone.pooling, images)
    expected = pooling(tensors, tokens_of(tensors, images, heads, placed))
    torch.testing.assert_close(found, expected, atol=2e-4, rtol=2e-4)


# Width, patch, stored positions, LayerScale, SwiGLU's hidden width, registers; then the rest.
CASES = {
    "vit-large-in21k": ((64, 16, 197), 16, "cls", with_head, class_token),
    "dinov2-large": ((64, 14, 1370, True), 16, "cls", flat, class_token),
    "retfound-mae": ((64, 16, 197), 16, "cls", mae, fresh_mean),
    "retfound-dinov2": ((64, 14, 1370, True), 16, "cls", teacher, class_token),
    "mrm": ((48, 16, 197), 12, "cls", mrm, fresh_mean),
    "uni": ((64, 16, 197, True), 16, "cls", flat, class_token),
    "uni2-h": ((96, 14, 256, True, 256, 8), 24, "patches", flat, class_token),
    "virchow2": ((64, 14, 261, True, 170, 4), 16, "all", flat, class_and_mean),
    "h-optimus-0": ((96, 14, 256, True, 256, 4), 24, "patches", flat, class_token),
}


@pytest.mark.parametrize("name", CASES)
def test_a_record_computes_its_makers_embedding(name, tmp_path):
    size, heads, placed, saved, pooling = CASES[name]
    tensors = random_vit(*size)
    torch.save(saved(tensors), tmp_path / "weights.pth")
    even = {"mlp_ratio": 340 / 64} if name == "virchow2" else {}
    backbone = narrowed(name, depth=2, embed_dim=size[0], **even)
    agree(backbone, tmp_path / "weights.pth", tensors, heads, placed, pooling)


@pytest.mark.parametrize(
    ("size", "heads", "saved", "method"),
    [
        ((192, 16, 197), 3, mae, "MAE"),
        ((192, 16, 197, True, 0, 4, 3), 3, chunked_teacher, "DINOv2"),
        ((384, 14, 257, True, 1032), 6, chunked_teacher, "DINOv2"),
    ],
)
def test_biovfm_takes_its_size_from_the_file(size, heads, saved, method, tmp_path):
    tensors = random_vit(*size)
    torch.save(saved(tensors), tmp_path / "any.pth")
    model = find_model(replace(BACKBONES["biovfm"], weights=str(tmp_path / "any.pth")))
    agree(model.backbone, model.file, tensors, heads, "cls", fresh_mean)
    count = sum(tensor.numel() for tensor in tensors.values())
    assert model.backbone.million_parameters == pytest.approx(count / 1e6, abs=0.06)
    assert model.backbone.pretraining == f"self-supervised ({method})"
    assert find_model(model.backbone).key == model.key


@pytest.mark.parametrize(
    ("tensors", "message"), [(random_vit(40, 16, 197), "width 40"), ({"a": SPARE}, "holds no ViT")]
)
def test_biovfm_never_guesses(tensors, message, tmp_path):
    torch.save(tensors, tmp_path / "any.pth")
    with pytest.raises(UserError, match=message):
        find_model(replace(BACKBONES["biovfm"], weights=str(tmp_path / "any.pth")))


def test_a_fine_tuned_mae_keeps_the_norm_that_it_trained(tmp_path):
    tensors = {re.sub("^norm", "fc_norm", k): v for k, v in random_vit(48, 16, 197).items()}
    torch.save({"model": with_head(tensors)}, tmp_path / "tuned.pth")

    def pooling(tensors, tokens):
        return norm(tensors, "fc_norm", tokens[:, 1:].mean(1))

    agree(
        narrowed("mrm", depth=2, embed_dim=48), tmp_path / "tuned.pth", tensors, 12, "cls", pooling
    )


def test_one_retfound_is_not_taken_for_the_other(tmp_path):
    torch.save(mae(random_vit(64, 16, 197)), tmp_path / "mae.pth")
    with pytest.raises(UserError, match="does not fit retfound-dinov2"):
        load(narrowed("retfound-dinov2", depth=2, embed_dim=64), tmp_path / "mae.pth")
