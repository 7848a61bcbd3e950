from dataclasses import replace

import torch
from torch import nn
from torchvision import transforms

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


TO_TENSOR = transforms.Compose(
    [transforms.Resize((12, 12)), transforms.ToTensor(), transforms.Normalize(0.4, 0.2)]
)


class Net(nn.Module):
    """A classifier as a notebook has it, with batch norm, dropout, `view` and a loose tensor."""

    def __init__(self, outputs=3):
        super().__init__()
        self.convolution = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8))
        self.dropout, self.last = nn.Dropout(0.1), nn.Linear(32, outputs)
        self.activation, self.scale = torch.relu, torch.tensor(1.5)

    def forward(self, images):
        maps = self.activation(self.convolution(images * self.scale))
        self.features = nn.functional.adaptive_avg_pool2d(maps, 2).view(len(images), -1)
        logits = self.last(self.dropout(self.features))
        self.features = self.features.detach()
        return logits
