"""A ViT's size, read from its tensors. BioVFM comes in several, and its files do not say which."""

from dataclasses import replace
from pathlib import Path

from uqcore.backbones.loading.checkpoint_layouts import LAYOUTS, unwrapped
from uqcore.backbones.loading.network import read_checkpoint
from uqcore.backbones.record import Backbone
from uqcore.errors import UserError, listing

# No shape gives the number of heads, and a wrong one loads without complaint.
_HEADS_BY_WIDTH = {192: 3, 384: 6, 768: 12, 1024: 16, 1280: 16}


def with_size_of(backbone: Backbone, file: Path) -> Backbone:
    """The record, with the architecture and arguments of the ViT in the file."""
    tensors = LAYOUTS[backbone.layout](unwrapped(read_checkpoint(file)))
    try:
        width, _, patch, _ = tensors["patch_embed.proj.weight"].shape
        widened, _ = tensors["blocks.0.mlp.fc1.weight"].shape
        _, hidden = tensors["blocks.0.mlp.fc2.weight"].shape
    except (KeyError, ValueError) as error:
        raise UserError(
            f"{file.name} does not fit {backbone.name}: it holds no ViT saved by the DINOv2 or "
            "MAE code. Check that it is the right file."
        ) from error
    heads = backbone.arguments.get("num_heads") or _HEADS_BY_WIDTH.get(width)
    if heads is None:
        raise UserError(
            f"{file.name} holds a ViT of width {width}, and those of {backbone.name} are "
            f"{listing(_HEADS_BY_WIDTH)}. Check the file, or give num_heads in a TOML record."
        )
    arguments: dict[str, object] = {
        "img_size": backbone.preprocessing.crop,
        "patch_size": patch,
        "embed_dim": width,
        "depth": len({name.split(".")[1] for name in tensors if name.startswith("blocks.")}),
        "num_heads": heads,
        "mlp_ratio": (widened + 0.5) / width,  # timm multiplies back, and rounds down.
    }
    layer_scale = "blocks.0.ls1.gamma" in tensors
    if layer_scale:
        arguments["init_values"] = 1e-5
    if widened == 2 * hidden:
        arguments |= {"mlp_layer": "SwiGLUPacked", "act_layer": "SiLU"}
    if "reg_token" in tensors:
        arguments |= {"reg_tokens": tensors["reg_token"].shape[1], "no_embed_class": True}
    method = f"self-supervised ({'DINOv2' if layer_scale else 'MAE'})"
    return replace(
        backbone,
        architecture="vit_base_patch16_224",
        arguments=arguments | backbone.arguments,
        pretraining=backbone.pretraining.replace("self-supervised (DINOv2 or MAE)", method),
        million_parameters=round(sum(each.numel() for each in tensors.values()) / 1e6, 1),
    )
