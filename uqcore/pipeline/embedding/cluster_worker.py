"""What one machine of a cluster does: check that it sees what the run sees, then embed."""

import platform
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.weights import FOLDER_VARIABLE, Model, find_model, hash_of
from uqcore.data.source import Pixels
from uqcore.errors import UserError
from uqcore.pipeline.embedding.embedder import Embedder, Stores


@dataclass(frozen=True)
class WorkerInputs:
    """What a worker reads. Every path is absolute."""

    model: Model
    device: str
    pixels: Pixels
    test_image: tuple[str, str] | None
    """An image, and the hash that it has where the run started."""
    share: int = 0
    """The images of the data set for each worker."""

    def embedder(self) -> Embedder:
        self._check_images()
        embedder = Embedder(self._local_model(), self.device)
        embedder.dataset_size = self.share
        return embedder

    def _check_images(self) -> None:
        if self.test_image is None:
            return
        image, expected = self.test_image
        try:
            hashes = [hasher() for hasher in self.pixels.hashers([image])]
        except (OSError, UserError):
            hashes = []
        if hashes != [expected]:
            raise _cannot_see(
                "the images",
                f"{image} is missing there, or differs. Mount them at the same path on every "
                "machine.",
            )

    def _local_model(self) -> Model:
        """The model with the same file, or with the worker's copy of it."""
        model = self.model
        if model.file is None or _has_hash(model.file, model.weights_hash):
            return model
        try:
            local = find_model(model.backbone, download=False)
        except UserError:
            local = None
        if local is None or local.weights_hash != model.weights_hash:
            raise _cannot_see(
                f"the weights of {model.backbone.name}",
                f"{model.file} is missing there, or differs. Mount it at the same path, or copy "
                f"it into ${FOLDER_VARIABLE}/{model.backbone.name} on every machine.",
            )
        return replace(model, file=local.file)


def quickest_mode(inputs: WorkerInputs, images: list[str], int8: bool) -> Mode | str:
    """The mode, or a `UserError`'s text: Ray would print the stack of one that was raised."""
    try:
        return inputs.embedder().quickest_mode(inputs.pixels, images, int8)
    except UserError as error:
        return str(error)


@dataclass
class Worker:
    """A Ray actor, which loads the model once however many parts it embeds."""

    inputs: WorkerInputs
    mode: Mode
    stores: Stores
    marker: Path
    """A file that the run has just made in the cache."""

    @cached_property
    def _embedder(self) -> Embedder:
        if not self.marker.exists():
            raise _cannot_see(
                "the cache",
                f"{self.marker.parent} is not shared with it. Give --cache a folder that every "
                "machine mounts at the same path.",
            )
        return self.inputs.embedder()

    def __call__(self, part: pd.DataFrame) -> dict[str, list[str]]:
        """Embeds a part, and returns once its shards are written, so a lost part is redone."""
        try:
            done = list(self._embedder.fill(self.inputs.pixels, part, self.mode, self.stores))
        except UserError as error:
            return {"hash": [""], "fault": [""], "error": [str(error)]}
        return {
            "hash": [content for content, _ in done],
            "fault": [fault or "" for _, fault in done],
            "error": [""] * len(done),
        }


def _has_hash(file: Path, weights_hash: str) -> bool:
    try:
        return hash_of(file) == weights_hash
    except UserError:
        return False


def _cannot_see(what: str, remedy: str) -> UserError:
    return UserError(f"The Ray worker on {platform.node()} cannot see {what}: {remedy}")
