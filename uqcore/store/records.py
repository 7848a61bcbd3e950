"""The records that a stored study consists of."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypedDict

import numpy as np
import pandas as pd

from uqcore.backbones.record import Backbone
from uqcore.data.steps import Step
from uqcore.notices import Notice
from uqcore.nouns import Noun, case_noun, file_noun
from uqcore.stats.arrays import IGNORED, Bools, Floats, Ints, Targets
from uqcore.stats.conformal.scores import Raps
from uqcore.stats.inference.intervals import FOLD_WIDENING
from uqcore.stats.linear import Linear
from uqcore.stats.ood.neighbours import Vectors
from uqcore.tasks import Task
from uqcore.tasks.terms import Terms

POOL = ("calibration", "test")
"""The roles of the held-out cases."""


class Origin(TypedDict, total=False):
    """Where a validation or a recalibration took its heads from, and where its cases are from."""

    kind: str
    study: str
    created: str
    """When that study was fitted."""
    site: str
    column: str
    """The column that names the site, if it was held out with --test-on."""
    folds: int
    """How many folds that study's heads were fitted in, if it was cross-validated."""
    local: int
    """How many of the site's patients to recalibrate on."""
    merged: dict[str, str]
    """The new name of each of that study's classes that was merged or renamed for the site."""


@dataclass(frozen=True)
class StudyInfo:
    """A study's metadata, which can be read without loading its cases."""

    dataset: str
    backbone: str
    modality: str
    classes: tuple[str, ...]
    task: Task
    synthetic: bool
    known_as: str
    credit: str
    images: int
    patients: int
    """Zero where there are no patient ids."""
    per_image: bool
    official_split: bool
    has_pictures: bool
    class_counts: dict[str, list[int]]
    """For each role, the images of each class."""
    skipped: int
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    tune_nll: dict[str, float]
    """For each head, in the order of the recipes."""
    fingerprint: str
    """A hash of the cases, labels, roles and units. Only studies that share it are compared."""
    request: str
    """A hash of the source and settings as given, before any unreadable image was dropped."""
    seed: int
    model: Backbone | None
    """The backbone's record. None for imported features and outputs."""
    weights_hash: str
    embedding_key: str
    mode: str
    device: str
    versions: dict[str, str]
    created: str
    command: str
    origin: Origin
    """Empty unless the heads came from another study."""
    notices: tuple[Notice, ...] = ()
    """What `notes` and `warnings` were worded from. The first release stored none."""
    prerequisites: tuple[str, ...] = ()
    """The commands to run before `command`: those of the studies that this one was built on."""
    config: Mapping[str, object] | None = None
    """The keywords of its `RunConfig`. The first release stored none."""
    folds: int = 0
    """How many folds its heads were fitted in. Zero for a single split."""
    steps: tuple[Step, ...] = ()
    """How many rows each `--where` left out, and how many cases each `--rename` moved."""
    unused: dict[str, int] = field(default_factory=dict)
    """As in `Source`. The first release stored these counts only in its notes."""
    answer_per: str = ""
    """Where each case is a bag: the column that its members share, or `slide`."""
    pooling: str = ""
    """Where each case is a bag: how its members' embeddings become one."""
    tiled: str = ""
    """`slides` or `features`, where each member is a file of many tiles."""

    @property
    def widening(self) -> float:
        """How much wider its intervals are than those of independent cases."""
        return FOLD_WIDENING if self.cross_validated else 1.0

    @property
    def recommended(self) -> str:
        return min(self.tune_nll, key=self.tune_nll.__getitem__)

    @property
    def borrows_heads(self) -> bool:
        """Whether its heads come from another study, as in a validation or a recalibration."""
        return "kind" in self.origin

    @property
    def cross_validated(self) -> bool:
        """Whether every case is scored out of fold, and is both tested and calibrates."""
        return self.folds > 0 and not self.borrows_heads

    @property
    def groups_duplicates(self) -> bool:
        """Whether its run kept near-duplicates together."""
        return bool(self.config and self.config.get("group_duplicates"))

    @property
    def commands(self) -> tuple[str, ...]:
        """Every command that it takes to make this study, in order."""
        return tuple(filter(None, (*self.prerequisites, self.command)))

    @property
    def unit(self) -> str:
        return "patient" if self.patients and not self.per_image else str(self.noun)

    @property
    def noun(self) -> Noun:
        """What a case is called: an image, or where it is a bag a slide, an eye or a case."""
        return case_noun(self.answer_per)

    @property
    def file_noun(self) -> Noun:
        """What one file is called: an image or a slide."""
        return file_noun(self.tiled)

    @property
    def terms(self) -> Terms:
        """The words for its kind of label and of case."""
        return self.task.terms.of(self.noun)


@dataclass(frozen=True)
class FoldHead:
    """The classifier that scores one fold's cases, fitted and tuned on the other folds alone."""

    linear: Linear
    parameters: dict[str, float]
    raps: Raps


@dataclass(frozen=True)
class Head:
    """One classifier on the embeddings, with its outputs and metrics."""

    linear: Linear
    parameters: dict[str, float]
    raps: Raps
    tune_log_probabilities: Floats
    log_probabilities: Floats
    """Of the held-out pool, in case order."""
    metrics: dict[str, float]
    replicates: dict[str, Floats]
    folds: tuple[FoldHead, ...] = ()
    """With these, each stored case was scored by its own fold's, and `linear` scores nothing."""
    fold_log_probabilities: Floats | None = None
    """(test cases, folds, classes), in a validation of a study with folds: under each fold's head.

    Those cases' `log_probabilities` are of the mean probability.
    """

    @property
    def linears(self) -> list[Linear]:
        """What scores a new image: each fold's classifier, or the only one."""
        return [fold.linear for fold in self.folds] or [self.linear]


@dataclass(frozen=True)
class Appearance:
    """The colour, tone and texture of the training images, and other images' distance from it."""

    moments: Floats
    alone: bool
    """Whether the embedding is left out of the check. That of the pixel baseline only blunts it."""
    distances: Floats
    usual_distances: Floats
    """Both for the same cases as those of `Neighbours`."""


@dataclass(frozen=True)
class Neighbours:
    """What the unfamiliar-image check and the similar training images need."""

    reference_cases: Ints
    references: Vectors
    """Unit-length embeddings of those training cases."""
    similar: Ints
    """For each held-out case, its nearest rows of `references`."""
    distances: Floats
    """For each held-out case."""
    usual_distances: Floats
    usual_units: Ints
    """With `usual_distances`, the pool of the study that was fitted: what 'familiar' means."""
    appearance: Appearance | None = None
    """None for imported features, and in a study that was stored before it was measured."""

    def strangeness(self, distances: Floats, appearance: Floats | None) -> Floats:
        """The check's score of some images, from their distances in embedding and appearance.

        A product needs no scale to be taken from the pool, which would void the conformal bound.
        """
        if not self.appearance:
            return distances
        assert appearance is not None
        return appearance if self.appearance.alone else appearance * np.maximum(distances, 0)

    @property
    def held_out_strangeness(self) -> Floats:
        looks = self.appearance
        return self.strangeness(self.distances, looks.distances if looks else None)

    @property
    def usual_strangeness(self) -> Floats:
        looks = self.appearance
        return self.strangeness(self.usual_distances, looks.usual_distances if looks else None)

    def of_cases(self, rows: Ints | Bools) -> "Neighbours":
        """With only these held-out cases, in this order."""
        if looks := self.appearance:
            looks = replace(looks, distances=looks.distances[rows])
        similar, distances = self.similar[rows], self.distances[rows]
        return replace(self, similar=similar, distances=distances, appearance=looks)


@dataclass(frozen=True)
class StoredStudy:
    """Everything in a study file: its metadata, cases, heads and neighbours."""

    info: StudyInfo
    cases: pd.DataFrame
    """`image`, `hash`, `patient`, `split`, `role` and `group`, numbered from 0.

    With folds there is also `fold`, from 0. It is -1 for a case from another site.
    """
    targets: Targets
    columns: pd.DataFrame
    skipped: dict[str, str]
    heads: dict[str, Head]
    neighbours: Neighbours | None
    members: pd.DataFrame | None = None
    """Where each case is a bag: the `case` number, `image` and `hash` of every file in one."""

    @cached_property
    def truth(self) -> Bools:
        """The labels that are known to be true."""
        return self.targets > 0

    @cached_property
    def ignored(self) -> Bools:
        """The findings marked uncertain, which are neither true nor false."""
        return np.equal(self.targets, IGNORED)
