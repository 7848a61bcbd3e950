"""A backbone, described without building it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Protocol, runtime_checkable

from uqcore.data.images.hashes import DECODER_VERSION, content_hash
from uqcore.stats.arrays import Floats

Triple = tuple[float, float, float]
Transform = Callable[[Any], Any]
"""From a PIL image to a tensor, as in torchvision and timm."""

IMAGENET_MEAN: Triple = (0.485, 0.456, 0.406)
IMAGENET_STD: Triple = (0.229, 0.224, 0.225)
HALF: Triple = (0.5, 0.5, 0.5)
PIXELS = "pixels"
"""The architecture that is no network."""
FROM_TENSORS = "vit-from-tensors"
"""The architecture that is a ViT of whatever size its file holds."""
MODULE = "module"
"""The architecture that is a user's `torch.nn.Module`. Its `arguments` identify its code."""
POOLINGS = ("model", "mean", "cls+mean")
LAYOUT_NAMES = ("timm", "transformers", "open_clip", "mae", "dinov2", "biovfm", "ctranspath")
GENERAL, BIOMEDICAL = "general", "biomedical"


@runtime_checkable
class Module(Protocol):
    """A `torch.nn.Module`, recognised without importing torch."""

    def state_dict(self) -> Any: ...

    def named_modules(self) -> Any: ...


@dataclass(frozen=True)
class Classifier:
    """A trained model's last layer, which turns its embedding into its logits."""

    weights: Floats
    bias: Floats
    link: str = ""
    """`softmax` or `sigmoid`, if the model applies one itself."""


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
    resize_whole: bool = False
    """Resizes what the crop drops too. It is slower, and gives torchvision's very pixels."""
    mpp: float | None = None
    """The µm per pixel of the tiles that are cut from a slide, if not the usual."""

    def for_tiles(self) -> "Preprocessing":
        """The recipe without its crop, which would leave tissue unseen between a slide's tiles."""
        return replace(self, resize=self.crop, squash=True)

    def to_fields(self) -> dict[str, object]:
        """The record as keys and studies hold it, which is as the first release did if it can."""
        values = asdict(self)
        if not self.resize_whole:
            del values["resize_whole"]
        if self.mpp is None:
            del values["mpp"]
        return values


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
    head_classes: tuple[str, ...] = ()
    """If its own classifier is kept in place of a probe, the class of each output, in order."""

    @property
    def is_module(self) -> bool:
        return self.architecture == MODULE

    @property
    def has_transform(self) -> bool:
        """Whether a function of the user's prepares its images, in place of `preprocessing`."""
        return self.is_module and bool(self.arguments["transform"])

    @property
    def tile_scale(self) -> tuple[int, float]:
        """The pixels across a slide's tile, and the µm of each. Both follow from the `key`."""
        own_size = self.architecture != PIXELS and not self.has_transform
        usual_mpp = 1.0 if self.layout == "ctranspath" else 0.5
        return self.preprocessing.crop if own_size else 224, self.preprocessing.mpp or usual_mpp

    @property
    def gated(self) -> bool:
        return self.access.startswith("gated")

    def key(self, weights_hash: str) -> str:
        """The cache key of its embeddings: a hash of all that they depend on but precision."""
        model = self.architecture, self.arguments, self.layout, self.pooling, weights_hash
        recipe = [DECODER_VERSION, model, self.preprocessing.to_fields()]
        return content_hash(json.dumps(recipe, sort_keys=True).encode())[:16]

    def keeping_head(self, classes: tuple[str, ...]) -> "Backbone":
        """The record of a study that keeps the classifier. It can stand beside one of probes."""
        if not classes:
            return self
        exact = replace(self.preprocessing, resize_whole=True)
        return replace(self, name=f"{self.name}+head", head_classes=classes, preprocessing=exact)

    def to_fields(self) -> dict[str, object]:
        """The record as JSON holds it. The first release fails on a field that it lacks."""
        values = asdict(self) | {"preprocessing": self.preprocessing.to_fields()}
        if not self.head_classes:
            del values["head_classes"]
        return values

    @classmethod
    def from_fields(cls, values: Mapping[str, Any]) -> "Backbone":
        """The inverse of `to_fields`, for fields that have been through JSON or TOML."""
        preprocessing = Preprocessing(**_known(Preprocessing, values.get("preprocessing", {})))
        return replace(cls(**_known(cls, values)), preprocessing=preprocessing)


def _known(record: type[Backbone | Preprocessing], values: Mapping[str, Any]) -> dict[str, Any]:
    """The record's constructor arguments. A later uqcore may store fields that it lacks."""
    names = {each.name for each in fields(record)}
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in values.items()
        if name in names
    }
