"""Building a backbone with timm and loading its weights, strictly and without running code."""

import argparse
import math
import re
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import safetensors.torch
import timm
import torch
from timm.layers import SwiGLUPacked, resample_abs_pos_embed
from torch import nn

from uqcore.backbones.catalogue import BACKBONES
from uqcore.backbones.loading.checkpoint_layouts import LAYOUTS, Tensors, unwrapped
from uqcore.backbones.record import Backbone
from uqcore.errors import UserError, listing

CLASSIFIER = re.compile(r"(?:\w+\.)?(?:head|head\.fc|fc|classifier)\.weight")
_LAYERS = {
    "SwiGLUPacked": SwiGLUPacked,
    "SiLU": nn.SiLU,
    "LayerNorm1e-12": partial(nn.LayerNorm, eps=1e-12),
}
_WRAPPERS = ("teacher", "model", "state_dict", "model_state_dict")


def build(backbone: Backbone, classes: int = 0) -> Any:
    """The network, with random weights."""
    arguments = {
        name: _LAYERS.get(value, value) if isinstance(value, str) else value
        for name, value in backbone.arguments.items()
    }
    try:
        network: Any = timm.create_model(
            backbone.architecture, pretrained=False, num_classes=classes, **arguments
        )
        if backbone.layout == "ctranspath":
            network.patch_embed.proj = _convolutional_stem(network.embed_dim)
    except Exception as error:  # A wrong argument can fail anywhere in a model's constructor.
        raise UserError(
            f"timm cannot build {backbone.name}: {error}. Check its architecture and arguments."
        ) from error
    return network.eval()


def pooled_features(network: Any, pooling: str, images: torch.Tensor) -> torch.Tensor:
    """One embedding for each normalised image."""
    if pooling == "model":
        embedding: torch.Tensor = network(images)
        return embedding
    tokens = network.forward_features(images)
    patches = tokens[:, network.num_prefix_tokens :].mean(dim=1)
    return torch.cat([tokens[:, 0], patches], dim=1) if pooling == "cls+mean" else patches


def _convolutional_stem(width: int) -> nn.Sequential:
    """CTransPath's patch embedding: two stride-2 convolutions, where Swin has one 4 × 4."""
    layers: list[nn.Module] = []
    for c_in, c_out in pairwise((3, width // 8, width // 4)):
        layers += [nn.Conv2d(c_in, c_out, 3, 2, 1, bias=False), nn.BatchNorm2d(c_out), nn.ReLU()]
    return nn.Sequential(*layers, nn.Conv2d(width // 4, width, 1))


def read_checkpoint(file: Path) -> Tensors:
    """The state dict in a safetensors or PyTorch file."""
    try:
        if file.suffix == ".safetensors":
            return safetensors.torch.load_file(file)
        # Training scripts save their command line beside the weights. It is plain data.
        with torch.serialization.safe_globals([argparse.Namespace]):
            saved = torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:
        raise UserError(
            f"{file.name} is damaged, or holds Python objects, which are never loaded. Fetch it "
            "again, or save the tensors alone: torch.save(model.state_dict(), FILE)."
        ) from error
    if isinstance(saved, dict):
        saved = next((saved[key] for key in _WRAPPERS if isinstance(saved.get(key), dict)), saved)
    if not isinstance(saved, dict) or not all(
        isinstance(name, str) and torch.is_tensor(value) for name, value in saved.items()
    ):
        raise UserError(f"{file.name} is no state dict. Save model.state_dict() alone.")
    return dict(saved)


def holds_classifier(file: Path) -> bool:
    """Whether the checkpoint has a classifier, which a self-supervised release never has."""
    return any(map(CLASSIFIER.fullmatch, read_checkpoint(file)))


def load(backbone: Backbone, file: Path) -> Any:
    """The network with the checkpoint's weights, less its classifier."""
    saved = read_checkpoint(file)
    network = build(backbone)
    expected = network.state_dict()
    tensors = LAYOUTS[backbone.layout](unwrapped(saved))
    for name, _ in network.named_buffers():
        if name not in expected:  # Worked out from the architecture. Older timm saved them.
            tensors.pop(name, None)
    classifier = network.pretrained_cfg.get("classifier") or ()
    for layer in [classifier] if isinstance(classifier, str) else classifier:
        for name in {f"{layer}.weight", f"{layer}.bias"} - set(expected):
            tensors.pop(name, None)
    if "pos_embed" in tensors and "pos_embed" in expected:
        tensors["pos_embed"] = _resampled_positions(tensors["pos_embed"], network)
    mismatches = {
        "missing": [name for name in expected if name not in tensors],
        "unexpected": [name for name in tensors if name not in expected],
        "of another shape": [
            name
            for name in expected
            if tensors.get(name, expected[name]).shape != expected[name].shape
        ],
    }
    if any(mismatches.values()):
        counts = "; ".join(
            f"{len(names)} {kind} ({listing(names, 2)})"
            for kind, names in mismatches.items()
            if names
        )
        raise UserError(
            f"{file.name} does not fit {backbone.name} ({backbone.architecture}). Tensors: "
            f"{counts}. Check that it is the right file, or describe it in a TOML record."
        )
    network.load_state_dict(tensors, strict=True)
    _check_output(network.requires_grad_(False), backbone)
    return network


def _check_output(network: Any, backbone: Backbone) -> None:
    """Refuses a user's record that loads, but does not give one vector for an image."""
    if BACKBONES.get(backbone.name) == backbone:
        return
    side = backbone.preprocessing.crop
    remedy = f"Check its crop ({side}), pooling ({backbone.pooling}) and arguments."
    try:
        shape = pooled_features(network, backbone.pooling, torch.zeros(1, 3, side, side)).shape
    except (RuntimeError, AssertionError, AttributeError, ValueError) as error:
        raise UserError(f"{backbone.name} cannot embed an image: {error}. {remedy}") from error
    if len(shape) != 2:
        raise UserError(f"{backbone.name} gives a grid for each image, not a vector. {remedy}")


def _resampled_positions(positions: torch.Tensor, network: Any) -> torch.Tensor:
    """Position embeddings on the network's grid. Not antialiased, as in DINOv2 and RETFound."""
    if positions.shape == network.pos_embed.shape or not hasattr(network, "no_embed_class"):
        return positions
    prefix = 0 if network.no_embed_class else network.num_prefix_tokens
    if positions.ndim != 3 or not math.sqrt(max(positions.shape[1] - prefix, 2)).is_integer():
        return positions
    grid = list(network.patch_embed.grid_size)
    resampled: torch.Tensor = resample_abs_pos_embed(
        positions, grid, num_prefix_tokens=prefix, antialias=False
    )
    return resampled
