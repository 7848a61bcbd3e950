from dataclasses import replace

from uqcore.backbones.catalogue import BACKBONES
from uqcore.backbones.record import Backbone, Preprocessing

TINY = Backbone(
    "tiny",
    "vit_tiny_patch16_224",
    {"img_size": 32, "depth": 1, "embed_dim": 24},
    Preprocessing(32, 32),
)


def narrowed(name, **arguments):
    """A catalogue record with few blocks and a narrow width. Its heads stay as they are."""
    record = BACKBONES[name]
    return replace(record, arguments=record.arguments | arguments)
