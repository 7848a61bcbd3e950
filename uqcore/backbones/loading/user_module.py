"""A `torch.nn.Module` from the user's own program, with its preprocessing, as a model."""

import copy
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import timm.data
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import nn

from uqcore.backbones.loading.classifier import ModuleFeatures, agree, random_images
from uqcore.backbones.loading.module_hashes import hash_of_computation, hash_of_tensors
from uqcore.backbones.loading.toml_record import check_preprocessing
from uqcore.backbones.loading.weights import Model
from uqcore.backbones.record import MODULE, Backbone, Preprocessing, Transform
from uqcore.errors import UserError

_TEST_SIZES = ((97, 61), (301, 420), (1100, 1100))
_REPEATS = 20


def module_model(
    module: object, preprocess: Preprocessing | Transform | None, head_classes: tuple[str, ...] = ()
) -> Model:
    """A model that runs a copy of the module, so the user's own is left as it is.

    `head_classes` names the module's outputs in order, if its head is to be kept.
    """
    network = _frozen_copy(_unwrapped(module))
    timm_name = getattr(network, "pretrained_cfg", {}).get("architecture")
    title, notes = timm_name or type(network).__name__, []
    weights_hash, parameters = weights_hash_of(module), sum(map(torch.numel, network.parameters()))
    if preprocess is None:
        if not timm_name:
            raise UserError(
                f"{title} needs its preprocessing. Give preprocess= the transform that it is "
                "evaluated with, from a PIL image to a tensor, or a uqcore.Preprocessing."
            )
        preprocess = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
        notes.append(
            f"Images are prepared as timm does for {title}. If it was trained on another size or "
            "normalisation, give preprocess=."
        )
    if isinstance(preprocess, Preprocessing):
        check_preprocessing(asdict(preprocess))
        recipe, transform, transform_hash = preprocess, None, ""
        shape: tuple[int, ...] = (3, recipe.crop, recipe.crop)
    else:
        samples = _transformed_samples(preprocess)
        shape, transform_hash = tuple(samples[0].shape), hash_of_tensors(samples)
        recipe, transform = Preprocessing(), _CheckedTransform(preprocess, shape)
    if timm_name and not head_classes and getattr(network, "num_classes", 0):
        network.reset_classifier(0)
    features, images = ModuleFeatures(network.eval()), random_images(shape)
    with torch.no_grad(), torch.random.fork_rng(devices=[]):
        width = _checked_width(features, images, title)
        computation = hash_of_computation(features, images)
        classifier = features.keep_head(images) if head_classes else None
    if not head_classes:
        notes.append(
            f"Probes are fitted on {width} features from {title}. To measure its own classifier "
            "instead, give keep_head= its classes, in the order of its outputs."
        )
    backbone = Backbone(
        title,
        MODULE,
        {"computation": computation, "transform": transform_hash, "keep_head": bool(head_classes)},
        recipe,
        title=title,
        million_parameters=round(parameters / 1e6, 1),
        access="your module",
        undocumented=True,
    )
    # Each training run of a notebook's model gets a study of its own.
    backbone = replace(backbone, name=f"{title[:40]}-{backbone.key(weights_hash)[:6]}")
    backbone = backbone.keeping_head(head_classes)
    return Model(backbone, None, weights_hash, features, transform, classifier, tuple(notes))


def weights_hash_of(module: object) -> str:
    """The hash of the module's state dict, whatever its wrapper and its device."""
    return hash_of_tensors(filter(torch.is_tensor, _unwrapped(module).state_dict().values()))


def _unwrapped(module: Any) -> nn.Module:
    """The module inside DataParallel or torch.compile."""
    if isinstance(module, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(module.module)
    if not isinstance(module, nn.Module) or isinstance(module, torch.jit.ScriptModule):
        raise UserError(
            f"A backbone must be a plain torch.nn.Module, not this {type(module).__name__}. "
            "For any other kind of model, import its features or outputs."
        )
    return _unwrapped(module._orig_mod) if hasattr(module, "_orig_mod") else module


def _frozen_copy(module: nn.Module) -> Any:
    """A copy for inference: on the CPU, in float32 and in eval mode."""
    try:
        # Copied straight to the CPU, as the user's GPU may have no room for a second model.
        tensors = chain(module.parameters(), module.buffers(), _loose_tensors(module).values())
        network = copy.deepcopy(module, {id(tensor): _on_cpu(tensor) for tensor in tensors})
    except Exception as error:
        raise UserError(f"{type(module).__name__} cannot be copied: {error}") from error
    for (layer, name), tensor in _loose_tensors(network).items():  # So that they follow it.
        delattr(layer, name)
        layer.register_buffer(name, tensor, persistent=False)
    network.eval()
    return network


def _loose_tensors(module: nn.Module) -> dict[tuple[nn.Module, str], torch.Tensor]:
    """The tensors that are plain attributes, and neither parameters nor buffers."""
    return {
        (layer, name): value
        for layer in module.modules()
        for name, value in vars(layer).items()
        if isinstance(value, torch.Tensor)
    }


def _on_cpu(tensor: torch.Tensor) -> torch.Tensor:
    dtype = torch.float32 if tensor.is_floating_point() else tensor.dtype
    values = tensor.detach().to("cpu", dtype, copy=True)
    return nn.Parameter(values, requires_grad=False) if isinstance(tensor, nn.Parameter) else values


def _checked_width(features: nn.Module, images: torch.Tensor, title: str) -> int:
    """The length of the module's output, which must depend on nothing but the image."""
    try:
        together, alone = features(images.clone()), features(images[1:].clone())
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"{title} fails on the CPU for images of the shape {tuple(images.shape[1:])}: "
            f"{str(error).rstrip('.')}. Check preprocess=."
        ) from error
    if not agree(together[1:], alone):
        raise UserError(
            f"In eval mode, {title} gives the same image different outputs. Turn off its dropout, "
            "and any normalisation by the batch's own statistics."
        )
    return int(together.shape[1])


@dataclass(frozen=True)
class _CheckedTransform:
    """The user's transform, as a function to float32 arrays of one shape."""

    transform: Transform
    shape: tuple[int, ...] | None = None

    def __call__(self, image: Image.Image) -> NDArray[np.float32]:
        try:
            tensor: Any = self.transform(image.copy())  # It may draw on its argument.
        except Exception as error:
            raise UserError(
                f"preprocess= fails on a {image.width} × {image.height} RGB PIL image: {error}"
            ) from error
        if isinstance(tensor, Mapping) and "pixel_values" in tensor:  # A transformers processor.
            tensor = tensor["pixel_values"][0]
        if isinstance(tensor, np.ndarray):
            tensor = torch.tensor(tensor.copy())
        if not (torch.is_tensor(tensor) and tensor.ndim == 3 and tensor.is_floating_point()):
            raise UserError(
                "preprocess= must return a tensor of floats, shaped (channels, height, width). "
                "End it with ToTensor() and the model's normalisation."
            )
        if self.shape not in (None, tuple(tensor.shape)):
            raise UserError(
                f"preprocess= gives tensors of several shapes, such as {self.shape} and "
                f"{tuple(tensor.shape)}. Add Resize((height, width)) or a CenterCrop."
            )
        array: NDArray[np.float32] = tensor.detach().to("cpu", torch.float32).numpy()
        return array


def _transformed_samples(transform: Transform) -> list[torch.Tensor]:
    """The transform's output for some fixed images, which identifies it whatever its code."""
    images = [_sample_image(*size) for size in _TEST_SIZES]
    with torch.random.fork_rng(devices=[]):
        state = torch.get_rng_state()
        checked = _CheckedTransform(transform, _CheckedTransform(transform)(images[0]).shape)
        arrays = [checked(image) for image in images]
        repeats = (checked(images[0]) for _ in range(_REPEATS))
        varies = any(repeat.tobytes() != arrays[0].tobytes() for repeat in repeats)
        if varies or not torch.equal(state, torch.get_rng_state()):
            raise UserError(
                "preprocess= is random, so an image would not always get the same set. Give the "
                "transform for evaluation, without the augmentations of training."
            )
    return [torch.tensor(array) for array in arrays]


def _sample_image(width: int, height: int) -> Image.Image:
    """Fine and coarse patterns of every brightness, inside a black margin."""
    rows, columns, channels = np.indices((height, width, 3))
    pixels = (rows * columns * (channels + 1) % 97 + 100 * rows // height + 30 * channels) % 256
    pixels[: height // 9] = pixels[:, -width // 7 :] = 0
    return Image.fromarray(pixels.astype(np.uint8))
