from uqcore.backbones.record import Backbone, Preprocessing

TINY = Backbone(
    "tiny",
    "vit_tiny_patch16_224",
    {"img_size": 32, "depth": 1, "embed_dim": 24},
    Preprocessing(32, 32),
)
