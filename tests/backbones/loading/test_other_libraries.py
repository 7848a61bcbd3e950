"""Random checkpoints written by transformers and open_clip, against what those compute."""

import re

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from torch import nn

from tests.backbones.builders import narrowed
from uqcore.backbones.loading.network import load


def shaken(model):
    """Fresh norms and biases are all ones and zeros, which would hide a mix-up among them."""
    torch.manual_seed(0)
    for tensor in model.parameters():
        tensor.data += 0.1 * torch.randn_like(tensor)
    return model.eval().requires_grad_(False)


def as_saved(model, folder, renames):
    model.save_pretrained(folder)
    tensors = load_file(folder / "model.safetensors")
    for pattern, replacement in renames.items():
        tensors = {re.sub(pattern, replacement, name): value for name, value in tensors.items()}
    for name in [name for name in tensors if "<q>" in name]:
        parts = [tensors.pop(name.replace("<q>", f"<{part}>")) for part in "qkv"]
        tensors[name.replace("<q>", "qkv")] = torch.cat(parts)
    return tensors


def agree(backbone, file, makers):
    images = torch.randn(1, 3, *[backbone.preprocessing.crop] * 2)
    torch.testing.assert_close(load(backbone, file)(images), makers(images), atol=2e-4, rtol=2e-4)


@pytest.mark.parametrize(
    ("name", "heads", "patch", "side"), [("rad-dino", 12, 14, 518), ("phikon-v2", 16, 16, 224)]
)
def test_dinov2_in_transformers_format(name, heads, patch, side, tmp_path):
    config = transformers.Dinov2Config(
        hidden_size=48,
        num_hidden_layers=2,
        num_attention_heads=heads,
        patch_size=patch,
        image_size=side,
    )
    model = shaken(transformers.Dinov2Model(config))
    model.save_pretrained(tmp_path)
    torch.save(model.state_dict(), tmp_path / "in-memory.pth")
    for file in ("model.safetensors", "in-memory.pth"):
        backbone = narrowed(name, depth=2, embed_dim=48)
        agree(backbone, tmp_path / file, lambda images: model(images).pooler_output)


def test_biomedclip_is_open_clips_tower_before_its_projection(tmp_path):
    import open_clip
    import timm

    tower = {"timm_model_name": "vit_base_patch16_224", "timm_pool": "", "timm_proj": "linear"}
    text = {"width": 8, "heads": 1, "layers": 1, "vocab_size": 9}
    create = timm.create_model
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(timm, "create_model", lambda *a, **k: create(*a, **k, depth=2, embed_dim=48))
        model = shaken(open_clip.CustomTextCLIP(16, tower, text))
    torch.save(model.state_dict(), tmp_path / "clip.bin")
    backbone = narrowed("biomedclip", depth=2, embed_dim=48)
    agree(backbone, tmp_path / "clip.bin", model.visual.trunk)
    assert backbone.preprocessing.mean == open_clip.OPENAI_DATASET_MEAN
    assert backbone.preprocessing.std == open_clip.OPENAI_DATASET_STD


def test_dinov3_gives_the_class_token(tmp_path):
    config = transformers.DINOv3ViTConfig(
        hidden_size=128,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=16,
        num_register_tokens=4,
        query_bias=False,
        value_bias=False,
    )
    model = shaken(transformers.DINOv3ViTModel(config))
    renames = {
        r"^embeddings\.": "",
        "register_tokens": "reg_token",
        "patch_embeddings": "patch_embed.proj",
        r"^(model\.)?layer\.": "blocks.",
        r"attention\.([qkv])_proj": r"attn.<\1>",
        r"attention\.o_proj": "attn.proj",
        r"layer_scale(\d)\.lambda1": r"gamma_\1",
        "up_proj": "fc1",
        "down_proj": "fc2",
    }
    tensors = as_saved(model, tmp_path, renames)
    del tensors["mask_token"]
    save_file(tensors, tmp_path / "timm.safetensors")
    backbone = narrowed("dinov3", depth=2, embed_dim=128)
    agree(backbone, tmp_path / "timm.safetensors", lambda images: model(images).pooler_output)


def test_ctranspath_is_the_original_swin_with_a_convolutional_stem(tmp_path):
    model = transformers.SwinModel(transformers.SwinConfig(embed_dim=24, depths=[2, 2, 2, 2]))
    stem = nn.Sequential(
        *(nn.Conv2d(3, 3, 3, 2, 1, bias=False), nn.BatchNorm2d(3), nn.ReLU()),
        *(nn.Conv2d(3, 6, 3, 2, 1, bias=False), nn.BatchNorm2d(6), nn.ReLU()),
        nn.Conv2d(6, 24, 1),
    )
    stem(torch.randn(2, 3, 8, 8) + 3)  # Moves BatchNorm's running statistics.
    model.embeddings.patch_embeddings.projection = stem
    renames = {
        r"embeddings\.patch_embeddings\.projection": "patch_embed.proj",
        r"embeddings\.norm": "patch_embed.norm",
        r"^encoder\.": "",
        r"attention\.self\.([qkv])(uery|ey|alue)": r"attn.<\1>",
        r"attention\.self": "attn",
        r"attention\.output\.dense": "attn.proj",
        r"intermediate\.dense": "mlp.fc1",
        r"output\.dense": "mlp.fc2",
        "layernorm_before": "norm1",
        "layernorm_after": "norm2",
        "^layernorm": "norm",
    }
    tensors = as_saved(shaken(model), tmp_path, renames)
    tensors["layers.0.blocks.1.attn_mask"] = torch.ones(64, 49, 49)
    tensors["layers.3.blocks.0.attn.relative_position_index"] = torch.ones(49, 49)
    assert "layers.0.downsample.reduction.weight" in tensors
    torch.save({"model": tensors}, tmp_path / "ctranspath.pth")
    backbone = narrowed("ctranspath", embed_dim=24, depths=(2, 2, 2, 2))
    agree(backbone, tmp_path / "ctranspath.pth", lambda images: model(images).pooler_output)
