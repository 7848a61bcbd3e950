"""A record for any model of timm's, from the facts that timm ships with it."""

from difflib import get_close_matches

import timm
import torch

from uqcore.backbones.loading.network import build
from uqcore.backbones.record import Backbone, Preprocessing
from uqcore.errors import UserError, listing


def timm_backbone(model: str) -> Backbone:
    """The record of a timm architecture, named with or without the tag of its weights."""
    known = [*timm.list_models(), *timm.list_models(pretrained=True)]
    config = timm.get_pretrained_cfg(model) if model in known else None
    if config is None:
        close = get_close_matches(model, known)
        step = f"Close names: {listing(close)}" if close else "timm.list_models() gives the names"
        raise UserError(f"timm has no model '{model}'. {step}.")
    channels, height, width = config.input_size
    if channels != 3 or height != width or config.crop_mode not in ("center", "squash"):
        raise UserError(
            f"timm:{model} does not take a square crop of an RGB image, as uqcore gives. Choose "
            "another model, or import its features as a table."
        )
    tagged = ".".join(filter(None, [config.architecture, config.tag]))
    with torch.device("meta"):
        parameters = sum(each.numel() for each in build(Backbone(model, tagged)).parameters())
    (red, green, blue), (red_std, green_std, blue_std) = config.mean, config.std
    return Backbone(
        f"timm:{model}",
        tagged,
        preprocessing=Preprocessing(
            resize=max(width, int(width / config.crop_pct)),
            crop=width,
            interpolation=config.interpolation,
            mean=(red, green, blue),
            std=(red_std, green_std, blue_std),
            squash=config.crop_mode == "squash",
        ),
        hub=config.hf_hub_id or "",
        file=config.hf_hub_filename or Backbone.file,
        title=tagged,
        million_parameters=round(parameters / 1e6, 1),
        licence=config.license or "unknown",
        access="open" if config.hf_hub_id else "your file: timm has none on Hugging Face",
    )
