"""Checkpoints, from their makers' tensor names to timm's. Each drops only what it names."""

import re
from collections.abc import Callable, Mapping

import torch

Tensors = dict[str, torch.Tensor]


def _renamed(tensors: Tensors, patterns: Mapping[str, str]) -> Tensors:
    def rename(name: str) -> str:
        for pattern, replacement in patterns.items():
            name = re.sub(pattern, replacement, name)
        return name

    return {rename(name): tensor for name, tensor in tensors.items()}


def _without(tensors: Tensors, pattern: str) -> Tensors:
    return {name: tensor for name, tensor in tensors.items() if not re.match(pattern, name)}


def unwrapped(tensors: Tensors) -> Tensors:
    """The tensors without the prefixes of DataParallel, torch.compile and Lightning."""
    tensors = _renamed(tensors, {r"^(module\.|_orig_mod\.)+": ""})
    if all(name.startswith("model.") for name in tensors):
        return _renamed(tensors, {r"^model\.": ""})
    return tensors


def transformers_layout(tensors: Tensors) -> Tensors:
    """ViT and DINOv2, which keep query, key and value apart."""
    tensors = _renamed(
        _without(tensors, r"classifier\.|(vit\.)?pooler\.|(\w+\.)?embeddings\.mask_token"),
        {
            r"^(vit|dinov2)\.": "",
            r"^embeddings\.cls_token": "cls_token",
            r"^embeddings\.position_embeddings": "pos_embed",
            r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
            r"^(encoder\.layer|layers)\.": "blocks.",
            r"attention\.(output\.dense|o_proj)": "attn.proj",
            r"attention\.q_proj": "attention.attention.query",
            r"attention\.k_proj": "attention.attention.key",
            r"attention\.v_proj": "attention.attention.value",
            r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
            r"layernorm_before": "norm1",
            r"layernorm_after": "norm2",
            r"intermediate\.dense|mlp\.weights_in": "mlp.fc1",
            r"output\.dense|mlp\.weights_out": "mlp.fc2",
            r"^layernorm\.": "norm.",
        },
    )
    for query in [name for name in tensors if ".attention.attention.query." in name]:
        parts = [query.replace("query", part) for part in ("query", "key", "value")]
        if all(part in tensors for part in parts):
            joined = query.replace("attention.attention.query", "attn.qkv")
            tensors[joined] = torch.cat([tensors.pop(part) for part in parts])
    return tensors


def open_clip_layout(tensors: Tensors) -> Tensors:
    """The image tower, before its projection into the space that it shares with text."""
    if not any(name.startswith("visual.") for name in tensors):
        return tensors
    visual = _without(tensors, r"(?!visual\.)|visual\.head\.proj\.")
    return _renamed(visual, {r"^visual\.trunk\.": ""})


def mae_layout(tensors: Tensors) -> Tensors:
    """MAE's encoder. Its makers pool the patches before the last norm, and apply a fresh one."""
    tensors = _without(tensors, r"mask_token$|decoder_|bert_encoder\.|bert_mlp\.")
    if "fc_norm.weight" in tensors or "norm.weight" not in tensors:  # A fine-tune trains its own.
        return tensors
    ones = torch.ones_like(tensors["norm.weight"])
    return _without(tensors, r"norm\.") | {"fc_norm.weight": ones, "fc_norm.bias": ones * 0}


def dinov2_layout(tensors: Tensors) -> Tensors:
    """Meta's training code, whose blocks may come in chunks."""
    tensors = _renamed(
        _without(tensors, r"(dino|ibot)_head\.|(backbone\.)?mask_token$"),
        {
            r"^backbone\.": "",
            r"^blocks\.\d+\.(\d+)\.": r"blocks.\1.",
            r"mlp\.w12\.": "mlp.fc1.",
            r"mlp\.w3\.": "mlp.fc2.",
        },
    )
    if {"register_tokens", "cls_token", "pos_embed"} <= set(tensors):
        # With registers, timm adds positions to the patches alone.
        tensors["reg_token"] = tensors.pop("register_tokens")
        tensors["cls_token"] = tensors["cls_token"] + tensors["pos_embed"][:, :1]
        tensors["pos_embed"] = tensors["pos_embed"][:, 1:]
    return tensors


def ctranspath_layout(tensors: Tensors) -> Tensors:
    """Swin as timm 0.5 had it, merging patches after a stage. It is now done before the next."""
    tensors = _without(tensors, r".*\.(relative_position_index|attn_mask)$")
    if not any(name.startswith("layers.0.downsample.") for name in tensors):
        return tensors
    merging = re.compile(r"(?<=^layers\.)\d+(?=\.downsample\.)")
    return {
        merging.sub(lambda stage: str(int(stage[0]) + 1), name): tensor
        for name, tensor in _without(tensors, r"head\.(weight|bias)$").items()
    }


LAYOUTS: dict[str, Callable[[Tensors], Tensors]] = {
    "timm": dict,
    "transformers": transformers_layout,
    "open_clip": open_clip_layout,
    "mae": mae_layout,
    "dinov2": dinov2_layout,
    "biovfm": lambda tensors: mae_layout(dinov2_layout(tensors)),
    "ctranspath": ctranspath_layout,
}
