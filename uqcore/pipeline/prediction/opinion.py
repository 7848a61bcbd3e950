"""One image under a finished study: looked up, embedded if it is new, then judged.

Nothing here writes to the cache.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.embedding.preprocess import as_seen
from uqcore.backbones.record import Preprocessing
from uqcore.data.images.decoding import Picture, as_jpeg, decode, pixel_hash
from uqcore.data.images.hashes import content_hash
from uqcore.errors import UserError, listing
from uqcore.pipeline.embedding.appearance import thumbnail_traits
from uqcore.pipeline.prediction.model import StudyModel
from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.conformal.cross_conformal import mean_over_folds
from uqcore.stats.conformal.random_draws import uniform_from_hashes
from uqcore.stats.decision.rule import calls_of
from uqcore.stats.linear import Linear
from uqcore.stats.ood.appearance import mahalanobis
from uqcore.stats.ood.neighbours import Vectors, nearest
from uqcore.store.records import POOL, StudyInfo
from uqcore.study import PredictionSets, Study
from uqcore.study.conformal.set_options import index_of_name
from uqcore.study.decision.decision import Decision
from uqcore.study.decision.options import DecisionOptions
from uqcore.study.familiarity import Familiarity

_ROLES_BY_PREFERENCE = (POOL, ("train",), ("tune",))


class CannotJudge(UserError):
    """One image cannot get a set. Others still may."""


@dataclass(frozen=True)
class PreparedImage:
    """An image prepared for one study: which case it is, if any, its pixels and its embedding."""

    hash: str
    case: int | None = None
    role: str | None = None
    """With `case`, where the image is one of the study's own."""
    seen: Image.Image | None = None
    """As the model is given it."""
    share_seen: float = 1.0
    note: str | None = None
    vector: Vectors | None = None
    """One row. A held-out case needs none."""
    appearance: Floats | None = None
    """Its distance from the training images' appearance, where the check needs it."""

    @property
    def needs_model(self) -> bool:
        return self.vector is None and self.role not in POOL

    def logits(self, linear: Linear) -> Floats:
        """One row."""
        assert self.vector is not None
        return linear.logits(self.vector)

    def without_pictures(self) -> "PreparedImage":
        return replace(self, seen=None)


@dataclass(frozen=True)
class Opinion:
    """One backbone's probabilities, p-values and unfamiliar-image flag for an image."""

    study: Study
    sets: PredictionSets
    prepared: PreparedImage
    log_probabilities: Floats
    p: Floats
    subgroup: int
    similar: Ints | None
    """Rows of the study's reference images, nearest first."""
    familiarity: Familiarity
    familiar: bool | None
    fold_log_probabilities: Floats | None = None
    """(folds, classes): under each fold's head, where `p` is cross-conformal."""

    @property
    def likeliest_first(self) -> list[int]:
        return [int(k) for k in np.argsort(-self.log_probabilities, kind="stable")]

    def labels_at(self, alpha: float) -> list[int]:
        return [k for k in self.likeliest_first if self.p[k] > alpha]

    def decision(self, options: DecisionOptions) -> Decision:
        return self.study.decision(self.sets.calibration, options)

    def call(self, options: DecisionOptions) -> tuple[int, float]:
        """The decision's call and the risk. A held-out case gets those that the study holds."""
        decision, case = self.decision(options), self.prepared.case
        if case is not None and self.prepared.role in POOL:
            row = np.searchsorted(self.study.pool.numbers, case)
            return int(decision.calls(options.aims)[row]), float(decision.risk[row])
        by_head = self.fold_log_probabilities
        p = decision.p_values_for((self.log_probabilities if by_head is None else by_head)[None])
        risk = np.exp(self.log_probabilities[list(decision.positive)]).sum()
        return int(calls_of(p, options.aims)[0]), min(float(risk), 1.0)


def look_up(study: Study, content: bytes) -> PreparedImage:
    """Decodes a file as the study's run did, and finds what the cache knows of it."""
    picture = picture_for(study, content)
    image_hash = content_hash(content)
    if case_of(study, image_hash) is None:
        # The cases of an .npz have no file, and are known by their pixels.
        pixels = pixel_hash(picture.image)
        image_hash = image_hash if case_of(study, pixels) is None else pixels
    return _prepare(study, image_hash, picture)


def look_up_case(study: Study, case_hash: str) -> PreparedImage:
    """One of the study's own images, prepared. Its thumbnail stands in for its file."""
    [thumbnail] = study.thumbnails([case_hash])
    return _prepare(study, case_hash, decode(thumbnail) if thumbnail else None)


def picture_for(study: Study, content: bytes) -> Picture:
    """A file's picture, decoded as the study's run did."""
    return decode(content, decoded_side(study.info))


def decoded_side(info: StudyInfo) -> int | None:
    """The least side that the study's run asked of a picture, if less than all of it."""
    preprocessing = _preprocessing(info)
    return Mode.from_name(info.mode).min_side(preprocessing) if preprocessing else None


def seen_by(study: Study, image: Image.Image) -> Image.Image:
    """The picture as the study's model is given it."""
    preprocessing = _preprocessing(study.info)
    return as_seen(image, preprocessing) if preprocessing else image


def appearance_of(study: Study, thumbnail: bytes) -> Floats | None:
    """A thumbnail's distance from the training images' appearance, if the study checks that."""
    looks = study.stored.neighbours and study.stored.neighbours.appearance
    return mahalanobis(looks.moments, thumbnail_traits([thumbnail])) if looks else None


def _preprocessing(info: StudyInfo) -> Preprocessing | None:
    return info.model.preprocessing if info.model and not info.model.has_transform else None


def case_of(study: Study, image_hash: str) -> int | None:
    """The number of the study's case with this hash: a held-out one, if there are several."""
    cases = study.stored.cases
    if "fold" in cases:
        # A pack keeps only the start of a hash. Most of the heads were fitted on such an image.
        image_hash = image_hash[: len(cases["hash"].iloc[0])]
    roles = cases["role"][cases["hash"] == image_hash]
    numbers = (
        number for wanted in _ROLES_BY_PREFERENCE for number in roles.index[roles.isin(wanted)]
    )
    return next(map(int, numbers), None)


def _prepare(study: Study, image_hash: str, picture: Picture | None) -> PreparedImage:
    case, preprocessing = case_of(study, image_hash), _preprocessing(study.info)
    role = None if case is None else str(study.stored.cases["role"].iloc[case])
    vector = None if role in POOL else cached_vectors(study, [image_hash]).get(image_hash)
    prepared = PreparedImage(image_hash, case, role, vector=vector)
    if picture is None:
        return prepared
    image = picture.image
    if role not in POOL:  # From a thumbnail, as the run saw the pool.
        prepared = replace(prepared, appearance=appearance_of(study, as_jpeg(image)))
    if preprocessing and not preprocessing.squash:
        share = (preprocessing.crop / preprocessing.resize) ** 2 * min(image.size) / max(image.size)
        prepared = replace(prepared, share_seen=share)
    return replace(prepared, seen=seen_by(study, image), note=picture.note)


def cached_vectors(study: Study, hashes: Sequence[str]) -> dict[str, Vectors]:
    """The embeddings that the cache holds of these images, each as one row."""
    info, cache = study.info, study.cache
    if not info.embedding_key:
        return {}
    stored = cache.embeddings(info.dataset, info.embedding_key, info.mode)
    others = cache.embeddings_anywhere(stored.folder.parent.name, stored.folder.name)
    found: dict[str, Vectors] = {}
    for shards in [stored, *others] if info.model else [stored]:
        if not (wanted := [each for each in hashes if each not in found]):
            break
        for position, value in shards.values(wanted):
            found[wanted[position]] = np.frombuffer(value, dtype="<f4")[None]
    return found


def with_embedding(study: Study, prepared: PreparedImage, model: StudyModel) -> PreparedImage:
    """The image with its embedding. The model loads only if the image needs it."""
    if not prepared.needs_model:
        return prepared
    require_model(study)
    precision = Mode.from_name(study.info.mode).precision
    return replace(prepared, vector=model.embed(np.asarray(prepared.seen), precision))


def require_model(study: Study) -> None:
    if not study.info.model:
        raise CannotJudge(
            f"The study '{study.backbone}' was made from imported features or outputs, so it has "
            "no model for a new image. Choose another backbone, or one of the study's own images."
        )


def subgroup_of(
    study: Study, column: str | None, prepared: PreparedImage, group: str | None
) -> int:
    """The subgroup that is named, or else a case's own."""
    if column is None:
        if group is not None:
            raise UserError("--group names a subgroup of a column. Name that with --calibrate-by.")
        return 0
    names, codes = study.subgroups.of(column)
    if group is not None:
        return index_of_name("subgroup", group, names)
    if prepared.case is None:
        raise CannotJudge(
            f"Sets are calibrated by '{column}', so a new image needs its subgroup. "
            f"Give --group, one of: {listing(names)}."
        )
    return int(codes[prepared.case])


def opinion_of(
    study: Study, sets: PredictionSets, prepared: PreparedImage, subgroup: int = 0
) -> Opinion:
    """One backbone's opinion. A held-out case is never judged against its own unit."""
    familiarity, neighbours = study.familiarity, study.stored.neighbours
    subgroups, similar, flags = np.array([subgroup]), None, None
    if prepared.case is not None and prepared.role in POOL:
        rows = np.searchsorted(study.pool.numbers, [prepared.case])
        [row], log_probabilities = rows, sets.head.log_probabilities[rows]
        [p] = sets.p_values_of(rows, subgroups)
        by_fold = None
        if sets.head.fold_log_probabilities is not None and study.pool.test[row]:
            by_fold = sets.head.fold_log_probabilities[study.pool.among_tested(rows)]
        if neighbours:
            similar, flags = neighbours.similar[row], familiarity.flags_held_out(row)
    else:
        assert prepared.vector is not None
        task, draws = study.info.task, uniform_from_hashes([prepared.hash], study.info.seed)
        by_head = np.stack(
            [task.log_probabilities(prepared.logits(each)) for each in sets.head.linears], 1
        )
        log_probabilities = mean_over_folds(by_head)
        [p] = sets.p_values_for(by_head, draws, subgroups)
        by_fold = by_head if sets.is_cross_conformal else None
        if neighbours:
            [similar], distances = nearest(neighbours.references, prepared.vector)
            if prepared.appearance is not None or not neighbours.appearance:
                flags = familiarity.flags(neighbours.strangeness(distances, prepared.appearance))
    return Opinion(
        study,
        sets,
        prepared,
        log_probabilities[0],
        p,
        subgroup,
        similar,
        familiarity,
        familiar=None if flags is None else not flags[0],
        fold_log_probabilities=None if by_fold is None else by_fold[0],
    )
