"""A folder of images to embeddings: by uqcore, and by the loops that people write with timm."""

from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from uqcore.backbones.embedding.precision import INT8_COSINE, MIN_COSINE, min_cosine
from uqcore.backbones.record import Preprocessing
from uqcore.data.source import Files, Source
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.embedder import Embedder
from uqcore.pipeline.embedding.features import embed_source
from uqcore.pipeline.training.preparation import with_hashes
from uqcore.stats.ood.neighbours import Vectors
from uqcore.store.cache import Cache


@dataclass
class _Folder(Dataset[torch.Tensor]):
    files: list[Path]
    transform: Any

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.as_tensor(self.transform(Image.open(self.files[index]).convert("RGB")))


@dataclass
class _Crop:
    """The makers' crop. CenterCrop rounds an odd margin the other way for some models."""

    recipe: Preprocessing

    def __call__(self, image: Image.Image) -> Image.Image:
        side, whole = self.recipe.crop, int if self.recipe.floor_margin else round
        left, top = (whole((length - side) / 2) for length in image.size)
        return image.crop((left, top, left + side, top + side))


def timm_loop(
    network: Any,
    recipe: Preprocessing,
    files: list[Path],
    device: torch.device,
    workers: int = 8,
    batch_size: int = 64,
    half: bool = False,
) -> Vectors:
    steps = [
        transforms.Resize(recipe.resize, transforms.InterpolationMode(recipe.interpolation)),
        _Crop(recipe),
        transforms.ToTensor(),
        transforms.Normalize(recipe.mean, recipe.std),
    ]
    folder, pinned = _Folder(files, transforms.Compose(steps)), half and device.type == "cuda"
    batches = DataLoader(folder, batch_size, num_workers=workers, pin_memory=pinned)
    with torch.inference_mode(), torch.autocast(device.type, enabled=half):
        parts = [network(batch.to(device, non_blocking=pinned)) for batch in batches]
    return torch.cat(parts).float().cpu().numpy()


@dataclass(frozen=True)
class Embedded:
    source: Source
    embedder: Embedder
    cache: Cache
    mode: str

    def vectors(self, count: int) -> Vectors:
        shards = self.cache.embeddings(self.source.name, self.embedder.model.key, self.mode)
        return shards.vectors(self.source.cases["hash"].head(count).tolist())

    def agreement(self, expected: Vectors) -> str:
        cosine = min_cosine(self.vectors(len(expected)), expected)
        if cosine < (INT8_COSINE if self.mode == "int8" else MIN_COSINE):
            raise SystemExit(f"The embeddings disagree in {self.mode}: cosine {cosine:.5f}.")
        return f"{self.mode}, least cosine {cosine:.5f}"


def by_uqcore(
    embedder: Embedder, files: list[Path], cache: Path, precision: str = "auto"
) -> Embedded:
    """All that a run does with the images: hashes, the mode check, thumbnails and shards."""
    context = RunContext(Cache.at(cache)).with_options(precision=precision)
    source = hashed_source(files, context)
    features = embed_source(source, embedder, context)
    return Embedded(source, embedder, context.cache, features.mode)


def hashed_source(files: list[Path], context: RunContext) -> Source:
    cases = pd.DataFrame({"image": [str(file.absolute()) for file in files]})
    return with_hashes(Source("benchmark", (), cases, cases[[]], Files(Path())), context)


def copies(originals: list[Path], count: int, into: Path) -> list[Path]:
    """So many copies of these JPEGs. Trailing bytes give each its own hash."""
    files = [into / f"{number:07d}.jpg" for number in range(count)]
    contents = cycle([file.read_bytes() for file in originals])
    for file, content in zip(files, contents, strict=False):
        file.write_bytes(content + file.stem.encode())
    return files


def spread_out(folder: Path, count: int) -> list[Path]:
    files = sorted(folder.rglob("*.jp*g"))
    if not files:
        raise SystemExit(f"There are no JPEG files in {folder}.")
    return [files[at] for at in np.linspace(0, len(files) - 1, min(count, len(files)), dtype=int)]
