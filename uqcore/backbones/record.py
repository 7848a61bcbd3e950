"""A backbone, described without building it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from uqcore.data.images.decoding import DECODER_VERSION, content_hash

Triple = tuple[float, float, float]

IMAGENET_MEAN: Triple = (0.485, 0.456, 0.406)
IMAGENET_STD: Triple = (0.229, 0.224, 0.225)
HALF: Triple = (0.5, 0.5, 0.5)
PIXELS = "pixels"
"""The architecture that is no network."""
FROM_TENSORS = "vit-from-tensors"
"""The architecture that is a ViT of whatever size its file holds."""
POOLINGS = ("model", "mean", "cls+mean")
LAYOUT_NAMES = ("timm", "transformers", "open_clip", "mae", "dinov2", "biovfm", "ctranspath")
GENERAL, BIOMEDICAL = "general", "biomedical"


@dataclass(frozen=True)
class Preprocessing:
    """How an image becomes a model's input.

    Its short side is resized to `resize` (both sides, with `squash`), the central `crop` is kept,
    and values from 0 to 1 are normalised by `mean` and `std`.
    """

    resize: int = 224
    crop: int = 224
    interpolation: str = "bicubic"
    mean: Triple = IMAGENET_MEAN
    std: Triple = IMAGENET_STD
    squash: bool = False
    grey: bool = False
    floor_margin: bool = False
    """Half an odd margin is rounded down, as in transformers. torchvision rounds it to even."""


@dataclass(frozen=True)
class Backbone:
    """A model's architecture, preprocessing, source of weights, and facts to show."""

    name: str
    architecture: str
    arguments: dict[str, Any] = field(default_factory=dict)
    """For `timm.create_model`. Layers are given by name."""
    preprocessing: Preprocessing = Preprocessing()
    pooling: str = "model"
    layout: str = "timm"
    """How the checkpoint names its tensors."""
    hub: str = ""
    file: str = "model.safetensors"
    revision: str = "main"
    weights: str = ""
    """The user's own file, used in place of the hub's."""
    title: str = ""
    domain: str = GENERAL
    """`general`, `biomedical`, or the modality that it was made for."""
    pretraining: str = "unknown"
    trained_on: str = "unknown"
    has_seen: tuple[str, ...] = ()
    """Named data sets whose images were in its pre-training."""
    million_parameters: float | None = None
    licence: str = "unknown"
    access: str = "open"
    """`open`, `gated` or `your file`, then after a colon how to get it."""
    ran_on_real_weights: bool = False
    undocumented: bool = False
    """The weights came with no record, so nothing says which images they were trained on."""

    @property
    def gated(self) -> bool:
        return self.access.startswith("gated")

    def key(self, weights_hash: str) -> str:
        """The cache key of its embeddings: a hash of all that they depend on but precision."""
        model = self.architecture, self.arguments, self.layout, self.pooling, weights_hash
        recipe = [DECODER_VERSION, model, asdict(self.preprocessing)]
        return content_hash(json.dumps(recipe, sort_keys=True).encode())[:16]

    @classmethod
    def from_fields(cls, values: Mapping[str, Any]) -> "Backbone":
        """The inverse of `asdict`, for fields that have been through JSON or TOML."""
        preprocessing = Preprocessing(**_known(Preprocessing, values.get("preprocessing", {})))
        return cls(**_known(cls, values) | {"preprocessing": preprocessing})


def _known(record: type[Backbone | Preprocessing], values: Mapping[str, Any]) -> dict[str, Any]:
    """The record's constructor arguments. A later uqcore may store fields that it lacks."""
    names = {each.name for each in fields(record)}
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in values.items()
        if name in names
    }
