"""A ViT written from its definition, without timm: random checkpoints, and what they compute."""

import torch
from torch.nn import functional as F


def random_vit(width, patch, positions, scale=False, swiglu=0, registers=0, depth=2):
    shapes = {
        "cls_token": (1, 1, width),
        "pos_embed": (1, positions, width),
        "patch_embed.proj.weight": (width, 3, patch, patch),
        "patch_embed.proj.bias": (width,),
        "norm.weight": (width,),
        "norm.bias": (width,),
    }
    if registers:
        shapes["reg_token"] = (1, registers, width)
    layers = {
        "norm1": (width,),
        "norm2": (width,),
        "attn.qkv": (3 * width, width),
        "attn.proj": (width, width),
        "mlp.fc1": (2 * swiglu or 4 * width, width),
        "mlp.fc2": (width, swiglu or 4 * width),
    }
    for block in range(depth):
        for layer, shape in layers.items():
            shapes[f"blocks.{block}.{layer}.weight"] = shape
            shapes[f"blocks.{block}.{layer}.bias"] = shape[:1]
        for branch in ("ls1", "ls2") * scale:
            shapes[f"blocks.{block}.{branch}.gamma"] = (width,)
    generator = torch.Generator().manual_seed(0)
    return {
        name: torch.randn(shape, generator=generator) / torch.Size(shape[1:]).numel() ** 0.5
        for name, shape in shapes.items()
    }


def norm(tensors, name, tokens):
    weight, bias = tensors.get(f"{name}.weight"), tensors.get(f"{name}.bias")
    return F.layer_norm(tokens, tokens.shape[-1:], weight, bias, eps=1e-6)


def tokens_of(tensors, images, heads, placed):
    """Before the last norm. `placed` says which tokens have positions: all, cls or patches."""

    def linear(name, values):
        return F.linear(values, tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    kernel, positions = tensors["patch_embed.proj.weight"], tensors["pos_embed"]
    grid = F.conv2d(images, kernel, tensors["patch_embed.proj.bias"], stride=kernel.shape[-1])
    cls = tensors["cls_token"]
    registers = tensors.get("reg_token", cls[:, :0])
    if placed != "patches":
        cls, positions = cls + positions[:, :1], positions[:, 1:]
    if placed == "all":
        count = registers.shape[1]
        registers, positions = registers + positions[:, :count], positions[:, count:]
    side = round(positions.shape[1] ** 0.5)
    square = positions.transpose(1, 2).unflatten(2, (side, side))
    patches = (grid + F.interpolate(square, grid.shape[2:], mode="bicubic")).flatten(2).mT
    tokens = torch.cat([torch.cat([cls, registers], 1).expand(len(images), -1, -1), patches], 1)
    for block in sorted({name[:8] for name in tensors if name.startswith("blocks.")}):
        packed = linear(f"{block}.attn.qkv", norm(tensors, f"{block}.norm1", tokens))
        query, key, value = packed.unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        mixed = (query @ key.mT / query.shape[-1] ** 0.5).softmax(-1) @ value
        change = linear(f"{block}.attn.proj", mixed.transpose(1, 2).flatten(2))
        tokens = tokens + tensors.get(f"{block}.ls1.gamma", 1) * change
        hidden = linear(f"{block}.mlp.fc1", norm(tensors, f"{block}.norm2", tokens))
        if hidden.shape[-1] == tensors[f"{block}.mlp.fc2.weight"].shape[1]:
            hidden = F.gelu(hidden)
        else:
            gate, passed = hidden.chunk(2, -1)
            hidden = F.silu(gate) * passed
        tokens = tokens + tensors.get(f"{block}.ls2.gamma", 1) * linear(f"{block}.mlp.fc2", hidden)
    return tokens
