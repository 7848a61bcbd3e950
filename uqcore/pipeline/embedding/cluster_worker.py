"""What one machine of a cluster does: check that it sees what the run sees, then embed."""

import platform
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.weights import FOLDER_VARIABLE, Model, find_model, hash_of
from uqcore.data.source import Pixels
from uqcore.errors import UserError
from uqcore.pipeline.embedding.embedder import Embedder
from uqcore.store.shards import Shards


@dataclass(frozen=True)
class Inputs:
    """What a worker reads. Every path is absolute."""

    model: Model
    device: str
    pixels: Pixels
    witness: tuple[str, str] | None
    """An image, and the hash that it has where the run started."""

    def embedder(self) -> Embedder:
        self._check_images()
        return Embedder(self._own_model(), self.device)

    def _check_images(self) -> None:
        if self.witness is None:
            return
        image, expected = self.witness
        try:
            found = [hasher() for hasher in self.pixels.hashers([image])]
        except (OSError, UserError):
            found = []
        if found != [expected]:
            raise _unseen(
                "the images",
                f"{image} is missing there, or differs. Mount them at the same path on every "
                "machine.",
            )

    def _own_model(self) -> Model:
        """The same file, or the worker's own copy of it."""
        model = self.model
        if model.file is None or _holds(model.file, model.weights_hash):
            return model
        try:
            own = find_model(model.backbone, download=False)
        except UserError:
            own = None
        if own is None or own.weights_hash != model.weights_hash:
            raise _unseen(
                f"the weights of {model.backbone.name}",
                f"{model.file} is missing there, or differs. Mount it at the same path, or copy "
                f"it into ${FOLDER_VARIABLE}/{model.backbone.name} on every machine.",
            )
        return replace(model, file=own.file)


def quickest_mode(inputs: Inputs, images: list[str]) -> Mode | str:
    """A mistake comes back as its text, here and below: Ray would print a raised one's stack."""
    try:
        return inputs.embedder().quickest_mode(inputs.pixels, images)
    except UserError as error:
        return str(error)


@dataclass
class Worker:
    """One for each actor, so the model is loaded once however many parts it gets."""

    inputs: Inputs
    mode: Mode
    vectors: Shards
    thumbnails: Shards
    marker: Path
    """A file that the run has just made in the cache."""

    @cached_property
    def _embedder(self) -> Embedder:
        if not self.marker.exists():
            raise _unseen(
                "the cache",
                f"{self.marker.parent} is not shared with it. Give --cache a folder that every "
                "machine mounts at the same path.",
            )
        return self.inputs.embedder()

    def __call__(self, part: pd.DataFrame) -> dict[str, Any]:
        """Answers once the part's shards are written, so a part that is lost is done again."""
        places = self.vectors, self.thumbnails
        try:
            done = list(self._embedder.fill(self.inputs.pixels, part, self.mode, *places))
        except UserError as error:
            return {"hash": [""], "fault": [""], "error": [str(error)]}
        return {
            "hash": [content for content, _ in done],
            "fault": [fault or "" for _, fault in done],
            "error": [""] * len(done),
        }


def _holds(file: Path, weights_hash: str) -> bool:
    try:
        return hash_of(file) == weights_hash
    except UserError:
        return False


def _unseen(what: str, remedy: str) -> UserError:
    return UserError(f"The Ray worker on {platform.node()} cannot see {what}: {remedy}")
