"""The model that made a study, rebuilt to embed new images."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from threading import Lock

import numpy as np

from uqcore.backbones.embedding.engines import Engine, start_engines
from uqcore.backbones.embedding.preprocess import Bytes
from uqcore.backbones.loading.weights import FOLDER_VARIABLE, Model, find_model
from uqcore.backbones.record import PIXELS
from uqcore.errors import UserError
from uqcore.stats.ood.neighbours import Vectors
from uqcore.store.records import StudyInfo


class StudyModel:
    """A study's network, loaded when the first image needs it. Threads take turns.

    `weights` is the study's checkpoint, if it is no longer where the study was made.
    """

    def __init__(
        self, info: StudyInfo, device: str = "auto", weights: str | os.PathLike[str] | None = None
    ) -> None:
        self._info, self._device, self._weights, self._lock = info, device, weights, Lock()

    def embed(self, pixels: Bytes, precision: str) -> Vectors:
        """Always a batch of one: kernels differ with its size, and an image's set must not."""
        with self._lock:
            vectors = self._engine.start(np.stack([pixels]), precision)()
        if not np.isfinite(vectors).all():
            raise UserError(
                f"{self._info.backbone} gave values that are not numbers in {precision}. "
                "Run the data set again with --precision fp32 --replace."
            )
        return vectors

    @cached_property
    def _engine(self) -> Engine:
        return start_engines(model_of_study(self._info, self._weights), self._device)[0]


def model_of_study(info: StudyInfo, weights: str | os.PathLike[str] | None = None) -> Model:
    """Finds the study's weights, and checks that they and its preprocessing are unchanged."""
    backbone = info.model
    assert backbone is not None
    file = None if weights is None else Path(weights).expanduser().absolute()
    if file:
        if backbone.architecture == PIXELS:
            raise UserError(f"{backbone.name} has no weights. Leave --weights out.")
        if not file.is_file():
            raise UserError(
                f"There is no file at {file}. Give --weights the checkpoint's own path."
            )
        backbone = replace(backbone, weights=str(file))
    model = find_model(backbone)
    if model.weights_hash != info.weights_hash:
        if file:
            raise UserError(
                f"{file.name} is not the checkpoint that the study with {info.backbone} was made "
                f"with, whose SHA-256 starts with {info.weights_hash[:12]}."
            )
        raise UserError(
            f"The weights of {info.backbone} on this machine are not the ones that the study "
            f"was made with. Put those in ${FOLDER_VARIABLE}/{info.backbone}, or run the "
            "data set again with --replace."
        )
    if model.key != info.embedding_key:
        raise UserError(
            f"The study with {info.backbone} was made by a version of uqcore that prepared "
            "images in another way. Run the data set again with --replace."
        )
    return model
