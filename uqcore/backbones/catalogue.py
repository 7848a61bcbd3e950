"""The backbones that have a name. Adding one is adding a record."""

from uqcore.backbones.medical_catalogue import MEDICAL
from uqcore.backbones.record import BIOMEDICAL, HALF, PIXELS, Backbone, Preprocessing

DEFAULT_BACKBONE = "dinov2-small"
BASELINE = "pixel-baseline"

_RECORDS = (
    Backbone(
        "dinov2-small",
        "vit_small_patch14_dinov2",
        {"img_size": 224},
        Preprocessing(resize=256, floor_margin=True),
        layout="transformers",
        hub="facebook/dinov2-small",
        title="DINOv2 ViT-S/14",
        pretraining="self-supervised (DINOv2)",
        trained_on="LVD-142M, natural images",
        million_parameters=22,
        licence="Apache-2.0",
        ran_on_real_weights=True,
    ),
    Backbone(
        "vit-base",
        "vit_base_patch16_224",
        preprocessing=Preprocessing(interpolation="bilinear", mean=HALF, std=HALF, squash=True),
        arguments={"norm_layer": "LayerNorm1e-12"},
        layout="transformers",
        hub="google/vit-base-patch16-224",
        title="ViT-B/16",
        pretraining="supervised",
        trained_on="ImageNet-21k, then ImageNet-1k",
        million_parameters=86,
        licence="Apache-2.0",
        ran_on_real_weights=True,
    ),
    Backbone(
        "resnet50",
        "resnet50",
        preprocessing=Preprocessing(resize=235),
        hub="timm/resnet50.a1_in1k",
        title="ResNet-50",
        pretraining="supervised",
        trained_on="ImageNet-1k",
        million_parameters=24,
        licence="Apache-2.0",
        ran_on_real_weights=True,
    ),
    Backbone(
        BASELINE,
        PIXELS,
        preprocessing=Preprocessing(32, 32, "bilinear", squash=True),
        title="Thumbnail and colour histogram",
        domain="none",
        pretraining="none",
        trained_on="nothing",
        million_parameters=0,
        licence="MIT",
        access="built in",
        ran_on_real_weights=True,
    ),
    Backbone(
        "vit-large-in21k",
        "vit_large_patch16_224.augreg_in21k",
        preprocessing=Preprocessing(resize=248, mean=HALF, std=HALF),
        hub="timm/vit_large_patch16_224.augreg_in21k",
        title="ImageNet-21k ViT-L/16",
        pretraining="supervised",
        trained_on="ImageNet-21k",
        million_parameters=303,
        licence="Apache-2.0",
    ),
    Backbone(
        "dinov2-large",
        "vit_large_patch14_dinov2",
        {"img_size": 224},
        Preprocessing(resize=256, floor_margin=True),
        hub="timm/vit_large_patch14_dinov2.lvd142m",
        title="DINOv2 ViT-L/14",
        pretraining="self-supervised (DINOv2)",
        trained_on="LVD-142M, natural images",
        million_parameters=303,
        licence="Apache-2.0",
        ran_on_real_weights=True,
    ),
    Backbone(
        "dinov3",
        "vit_large_patch16_dinov3",
        {"global_pool": "token"},  # timm would take the mean.
        Preprocessing(256, 256),
        hub="timm/vit_large_patch16_dinov3.lvd1689m",
        title="DINOv3 ViT-L/16",
        pretraining="self-supervised (DINOv3)",
        trained_on="LVD-1689M, natural images",
        million_parameters=303,
        licence="DINOv3 licence",
    ),
    *MEDICAL,
)
BACKBONES = {record.name: record for record in _RECORDS}


def made_for(modality: str) -> list[Backbone]:
    """The backbones made for this modality, then those for biomedical images of any kind."""
    domains = dict.fromkeys([modality, BIOMEDICAL])
    return [each for domain in domains for each in BACKBONES.values() if each.domain == domain]
