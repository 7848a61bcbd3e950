"""The model that made a study, rebuilt to embed new images."""

from functools import cached_property
from threading import Lock

import numpy as np

from uqcore.backbones.embedding.engines import Engine, start_engines
from uqcore.backbones.embedding.preprocess import Bytes
from uqcore.backbones.loading.weights import FOLDER_VARIABLE, find_model
from uqcore.backbones.record import Backbone
from uqcore.errors import UserError
from uqcore.stats.ood.neighbours import Vectors
from uqcore.store.records import StudyInfo


class StudyModel:
    """It loads when the first image needs it, and threads take turns."""

    def __init__(self, info: StudyInfo, device: str = "auto") -> None:
        self._info, self._device, self._lock = info, device, Lock()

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
        info = self._info
        model = find_model(Backbone.from_fields(info.model))
        if model.weights_hash != info.weights_hash:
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
        return start_engines(model, self._device)[0]
