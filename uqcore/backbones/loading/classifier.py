"""A trained model's last linear layer, for a study that keeps it in place of a probe."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import torch
from torch import nn

from uqcore.backbones.loading.checkpoint_layouts import unwrapped
from uqcore.backbones.loading.network import (
    CLASSIFIER,
    build,
    load,
    pooled_features,
    read_checkpoint,
)
from uqcore.backbones.record import Backbone, Classifier
from uqcore.errors import UserError

# What a model may do to its logits last of all, and the link that this implies.
_ENDINGS: tuple[tuple[str, Callable[[torch.Tensor], torch.Tensor]], ...] = (
    ("", torch.clone),
    ("softmax", partial(torch.softmax, dim=1)),
    ("softmax", partial(torch.log_softmax, dim=1)),
    ("sigmoid", torch.sigmoid),
)


def _classifier(weight: torch.Tensor, bias: torch.Tensor | None, link: str = "") -> Classifier:
    bias = torch.zeros(len(weight)) if bias is None else bias
    return Classifier(weight.flatten(1).double().numpy(), bias.double().numpy(), link)


def random_images(shape: tuple[int, ...]) -> torch.Tensor:
    """Two normalised images of noise, always the same."""
    return torch.randn(2, *shape, generator=torch.Generator().manual_seed(0))


def agree(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Whether they differ only by rounding, which is coarser in half precision and on a GPU."""
    exact = first.is_cpu and not torch.is_autocast_enabled("cpu")
    margin = (1e-4 if exact else 3e-2) * max(1.0, float(first.abs().max()))
    return first.shape == second.shape and not ((first - second).abs() > margin).any()


def as_vectors(output: object, images: int) -> torch.Tensor:
    """A module's output as one row for each image."""
    if isinstance(output, Mapping):  # As the models of transformers give it.
        output = output.get("logits", output.get("pooler_output", output))
    if not isinstance(output, torch.Tensor):
        raise UserError(
            f"The module returns a {type(output).__name__}. Wrap it in one that returns a tensor."
        )
    if images == 1 and output.ndim < 2:  # It squeezed the batch away.
        return output.reshape(1, -1)
    if output.shape[:1] != (images,) or sum(size > 1 for size in output.shape[1:]) > 1:
        raise UserError(
            f"The module returns the shape {tuple(output.shape)} for {images} images, and not one "
            "vector for each. Add its pooling."
        )
    return output.reshape(images, -1)


class ModuleFeatures(nn.Module):
    """A user's module as an embedder: its output, or after `keep_head` its last layer's input."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        self._head: tuple[nn.Linear | nn.Conv2d, int] | None = None

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        images = images.contiguous()  # Its code may `view` what it is given.
        if self._head is None:
            return as_vectors(self.network(images), len(images))
        layer, ending = self._head
        output, inputs = self._with_inputs_of([layer], images)
        # On every batch, since a clamp or a branch may show on some images only.
        if layer not in inputs or not _gives(layer, inputs[layer], ending, output):
            raise _not_linear("the module")
        return inputs[layer]

    def keep_head(self, images: torch.Tensor) -> Classifier:
        """Finds the layer that gives the module's output, and from now on embeds before it."""
        layers = [each for each in self.modules() if isinstance(each, nn.Linear | nn.Conv2d)]
        output, inputs = self._with_inputs_of(layers, images)
        for layer, features in reversed(inputs.items()):
            for ending, (link, _) in enumerate(_ENDINGS):
                if _gives(layer, features, ending, output):
                    self._head = layer, ending
                    return _classifier(layer.weight, layer.bias, link)
        raise _not_linear("the module")

    def _with_inputs_of(
        self, layers: list[nn.Linear | nn.Conv2d], images: torch.Tensor
    ) -> tuple[torch.Tensor, dict[nn.Linear | nn.Conv2d, torch.Tensor]]:
        """The module's output, and the input of each layer that takes one vector an image."""
        inputs = {}

        def record(layer: nn.Linear | nn.Conv2d, arguments: tuple[torch.Tensor, ...]) -> None:
            if arguments and arguments[0].numel() == len(images) * layer.weight[0].numel():
                inputs[layer] = arguments[0].reshape(len(images), -1).clone()

        hooks = [layer.register_forward_pre_hook(record) for layer in layers]
        try:
            return as_vectors(self.network(images), len(images)), inputs
        finally:
            for hook in hooks:
                hook.remove()


def _gives(
    layer: nn.Linear | nn.Conv2d, features: torch.Tensor, ending: int, output: torch.Tensor
) -> bool:
    logits = nn.functional.linear(features, layer.weight.flatten(1), layer.bias)
    return agree(output.float(), _ENDINGS[ending][1](logits).float())


def checkpoint_classifier(backbone: Backbone, file: Path) -> Classifier:
    """The classifier in a checkpoint, checked against the embedding that it is to be given."""
    network, saved = load(backbone, file), unwrapped(read_checkpoint(file))
    timm_layer = network.pretrained_cfg.get("classifier")
    if isinstance(timm_layer, tuple | list):  # A distilled model averages two.
        raise _not_linear(backbone.name)
    names = [f"{timm_layer}.weight", *filter(CLASSIFIER.fullmatch, saved)]
    name = next((name for name in names if name in saved), None)
    if name is None:
        raise UserError(f"{file.name} holds no classifier to keep. Leave --keep-head out.")
    weight, bias = saved[name].float(), saved.get(name.removesuffix("weight") + "bias")
    bias = torch.zeros(len(weight)) if bias is None else bias.float()
    side = backbone.preprocessing.crop
    images = random_images((3, side, side))
    features = pooled_features(network, backbone.pooling, images)
    if weight[0].numel() != features.shape[1]:
        raise UserError(
            f"The classifier in {file.name} takes {weight[0].numel()} features, and "
            f"{backbone.name} gives {features.shape[1]}. Set its `pooling` in a TOML record."
        )
    if backbone.pooling == "model" and timm_layer:
        whole = build(backbone, classes=len(weight)).requires_grad_(False)
        head = {f"{timm_layer}.weight": weight, f"{timm_layer}.bias": bias}
        whole.load_state_dict(network.state_dict() | head, strict=False)
        if not agree(whole(images), features @ weight.flatten(1).T + bias):
            raise _not_linear(backbone.name)
    return _classifier(weight, bias)


def _not_linear(model: str) -> UserError:
    return UserError(
        f"The output of {model} is not that of one last linear layer, with at most a softmax or "
        "a sigmoid after it, so its head cannot be kept. Import its outputs as a table."
    )
