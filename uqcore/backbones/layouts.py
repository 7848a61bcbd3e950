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


def timm_layout(tensors: Tensors) -> Tensors:
    return _renamed(tensors, {r"^(module\.|_orig_mod\.)+": ""})


def transformers_layout(tensors: Tensors) -> Tensors:
    """ViT and DINOv2, which keep query, key and value apart."""
    tensors = _renamed(
        _without(tensors, r"classifier\.|(vit\.)?pooler\.|(\w+\.)?embeddings\.mask_token"),
        {
            r"^(vit|dinov2)\.": "",
            r"^embeddings\.cls_token": "cls_token",
            r"^embeddings\.position_embeddings": "pos_embed",
            r"^embeddings\.patch_embeddings\.projection": "patch_embed.proj",
            r"^encoder\.layer\.": "blocks.",
            r"attention\.output\.dense": "attn.proj",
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


LAYOUTS: dict[str, Callable[[Tensors], Tensors]] = {
    "timm": timm_layout,
    "transformers": transformers_layout,
}
