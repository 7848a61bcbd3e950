"""Where the model looked: how much each part of one image moved one label's score."""

import io
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.record import Backbone
from uqcore.data.images.decoding import UnreadableImage, decode, read_file
from uqcore.data.images.hashes import content_hash
from uqcore.data.images.overlay import Extent, overlaid
from uqcore.errors import UserError
from uqcore.pipeline.config import stored_keywords
from uqcore.pipeline.prediction.dissection import PATCHES, Dissection, dissect
from uqcore.pipeline.prediction.model import StudyModel
from uqcore.pipeline.prediction.opinion import Opinion
from uqcore.stats.arrays import Floats
from uqcore.stats.conformal.cross_conformal import mean_over_folds
from uqcore.study import Study

_LEAST_LIMIT = 0.5
"""In log odds. A smaller change is drawn paler, so that noise does not look like a hot spot."""
_MAX_DRIFT = 0.2


@dataclass(frozen=True)
class HeatMap:
    """How much each part of an image moved one label's score. It does not outline a lesion."""

    label: str
    method: str
    """`patches` or `occlusion`."""
    values: Floats = field(repr=False)
    """(rows, columns), in log odds. Above zero, that part raised the label's score."""
    extent: Extent
    """The part of `picture` that `values` span, which is the part that the model sees."""
    picture: Image.Image = field(repr=False)
    probability: float
    """The label's, as in the image's answer."""
    thumbnail_probability: float | None
    """If the map was made from a case's thumbnail, the label's probability for that."""

    @property
    def strongest(self) -> float:
        return float(np.abs(self.values).max())

    @property
    def limit(self) -> float:
        """The value that is drawn in full colour."""
        return max(self.strongest, _LEAST_LIMIT / (self.values.size if self.is_exact else 1))

    @property
    def is_exact(self) -> bool:
        """Whether the values add up to the label's log odds."""
        return self.method == PATCHES

    @property
    def drifts(self) -> bool:
        """Whether the thumbnail scores so unlike its image that the map may not explain that."""
        other = self.thumbnail_probability
        return other is not None and abs(other - self.probability) > _MAX_DRIFT

    def image(self) -> Image.Image:
        """The picture in grey, orange where it raised the score and blue where it lowered it."""
        return overlaid(self.picture, self.values, self.limit, self.extent)

    def _repr_png_(self) -> bytes:
        self.image().save(file := io.BytesIO(), "PNG")
        return file.getvalue()


def require_model(study: Study) -> Backbone:
    backbone = study.info.model
    if backbone is None:
        raise UserError(
            f"The study '{study.backbone}' was imported, so it has no model to make a heat map "
            "with. Run the images under a backbone."
        )
    if study.info.answer_per:
        raise UserError(
            f"The cases of '{study.dataset}' are bags, and this heat map is of a single image. "
            "Open the case on the dashboard's Cases page to see what moved its score."
        )
    return backbone


def dissect_image(
    study: Study, model: StudyModel, image_hash: str, content: bytes | None
) -> Dissection:
    """The parts of a file's picture, or with no file, of a case's original or its thumbnail."""
    backbone = require_model(study)
    side = Mode.from_name(study.info.mode).min_side(backbone.preprocessing)
    read = partial(decode, min_side=None if backbone.has_transform else side)
    if content is not None:
        return dissect(read(content).image, model)
    [thumbnail] = study.thumbnails([image_hash])
    if thumbnail is None:
        raise UserError(
            "The cache holds no thumbnail of this case. Make the heat map from the image's own "
            "file, or run the data set again."
        )
    small = decode(thumbnail).image
    if (original := _original(study, image_hash)) is None:
        return replace(dissect(small, model), of_thumbnail=True)
    parts = dissect(read(original).image, model)
    # A reader of the cache sees no more of a case than its thumbnail, as on every other page.
    return replace(parts, picture=small.resize(parts.picture.size, Image.Resampling.BICUBIC))


def _original(study: Study, image_hash: str) -> bytes | None:
    """A case's file, if it is still where the run read it, and unchanged."""
    source, cases = Path(str(stored_keywords(study.info).get("source", ""))), study.stored.cases
    for name in cases["image"][cases["hash"] == image_hash]:
        with suppress(UnreadableImage, OSError, ValueError):
            path = (source.parent if source.is_file() else source).expanduser() / name
            if path.is_file() and content_hash(content := read_file(path)) == image_hash:
                return content
    return None


def heat_map_of(opinion: Opinion, parts: Dissection, label: int) -> HeatMap:
    """One label's map, under the very classifiers that gave the opinion."""
    task, name = opinion.study.info.task, opinion.study.classes[label]
    linears = opinion.study.linears_of(opinion.sets.calibration, opinion.prepared.case)

    def log_probabilities(vectors: Floats) -> Floats:
        by_head = [task.log_probabilities(linear.logits(vectors)) for linear in linears]
        return mean_over_folds(np.stack(by_head, axis=1))

    with np.errstate(invalid="ignore"):
        values = parts.contributions(lambda each: task.log_odds(log_probabilities(each), [label]))
    return HeatMap(
        name,
        parts.method,
        np.nan_to_num(values, posinf=0, neginf=0),  # Nothing moves a probability of just 0 or 1.
        parts.extent,
        parts.picture,
        float(np.exp(opinion.log_probabilities[label])),
        float(np.exp(log_probabilities(parts.whole)[0, label])) if parts.of_thumbnail else None,
    )
