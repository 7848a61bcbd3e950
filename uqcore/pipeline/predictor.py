"""Prediction sets for new images. The command line, the Upload page and Python all come here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from uqcore.backbones.catalogue import BASELINE
from uqcore.data.images.decoding import UnreadableImage
from uqcore.data.patients.headers import header_value
from uqcore.errors import UserError
from uqcore.pipeline.prediction.bag import PreparedBag, look_up_bag, with_embeddings
from uqcore.pipeline.prediction.dissection import Dissection
from uqcore.pipeline.prediction.heat_map import HeatMap, dissect_image, heat_map_of
from uqcore.pipeline.prediction.members import BagFile
from uqcore.pipeline.prediction.model import Progress, StudyModel
from uqcore.pipeline.prediction.opinion import (
    CannotJudge,
    Opinion,
    PreparedImage,
    look_up,
    look_up_case,
    opinion_of,
    subgroup_of,
    with_embedding,
)
from uqcore.stats.decision.rule import CALL_KEYS
from uqcore.store.cache import StudyFile
from uqcore.store.records import StudyInfo
from uqcore.study import SetOptions, Study
from uqcore.study.conformal.set_options import index_of_name
from uqcore.study.decision.options import DecisionOptions
from uqcore.study.study_choice import comparable, recommended_file

NO_SECOND = "none"
_MAX_PREPARED = 8


@dataclass
class NewImage:
    """An image file's bytes, a bag's files, or else the study's own case whose hash is `name`."""

    name: str
    content: bytes | None = None
    prepared_by_study: dict[Path, PreparedImage] = field(default_factory=dict)
    """By study file, so that another head, rule or α decodes and embeds nothing again."""
    dissections: dict[Path, Dissection] = field(default_factory=dict)
    """Likewise, so that another head's or label's heat map needs no model."""
    files: Sequence[BagFile] = ()

    def prepared(self, study: Study) -> PreparedImage:
        if study.file.path not in self.prepared_by_study:
            if len(self.prepared_by_study) >= _MAX_PREPARED:
                oldest = next(iter(self.prepared_by_study))
                del self.prepared_by_study[oldest]
                self.dissections.pop(oldest, None)
            self.prepared_by_study[study.file.path] = self._look_up(study)
        return self.prepared_by_study[study.file.path]

    def _look_up(self, study: Study) -> PreparedImage:
        if self.content is None:
            return look_up_bag(study, self.files) if self.files else look_up_case(study, self.name)
        if study.info.answer_per:
            return look_up_bag(study, [BagFile(self.name, self.content)])
        return look_up(study, self.content)


@dataclass(frozen=True)
class Prediction:
    """One image's prediction set at one α. Where `withheld`, its figures mean nothing."""

    image: str
    set: list[str]
    probabilities: dict[str, float]
    p_values: dict[str, float]
    familiar: bool | None
    withheld: bool
    role: str | None
    group: str | None
    note: str | None
    call: str | None = None
    """Under a decision: `negative`, `review` or `positive`. None where the set is `withheld`."""
    risk: float | None = None


@dataclass(frozen=True)
class Assessment:
    """The opinions of one or two backbones on an image, at any α. The first gives the answer."""

    image: str
    opinions: Sequence[Opinion]
    skip_reasons: dict[str, str] = field(default_factory=dict)
    """Why a second backbone gave no opinion, by its name."""

    @property
    def flagged_by(self) -> list[str]:
        """The backbones that find the image unfamiliar."""
        return [each.study.backbone for each in self.opinions if each.familiar is False]

    @property
    def familiar(self) -> bool | None:
        """False if any backbone doubts, and otherwise None if any check could not run."""
        if self.flagged_by:
            return False
        return (
            None if self.skip_reasons or not all(each.familiar for each in self.opinions) else True
        )

    @property
    def false_alarm_rate(self) -> float:
        """At most this share of the right kind of image is flagged by one backbone or another."""
        return sum(each.familiarity.false_alarm_rate or 0.0 for each in self.opinions)

    def without_pictures(self) -> "Assessment":
        """Small enough to keep for thousands of images."""
        opinions = [replace(o, prepared=o.prepared.without_pictures()) for o in self.opinions]
        return replace(self, opinions=opinions)

    def at(self, alpha: float, decision: DecisionOptions | None = None) -> Prediction:
        first = self.opinions[0]
        call, risk = first.call(decision) if decision and not self.flagged_by else (None, None)
        classes, column = first.study.classes, first.sets.set_options.calibrate_by
        return Prediction(
            image=self.image,
            set=[classes[k] for k in first.labels_at(alpha)],
            probabilities=dict(zip(classes, np.exp(first.log_probabilities).tolist(), strict=True)),
            p_values=dict(zip(classes, first.p.tolist(), strict=True)),
            familiar=self.familiar,
            withheld=bool(self.flagged_by),
            role=first.prepared.role,
            group=first.study.subgroups.of(column)[0][first.subgroup] if column else None,
            note=first.prepared.note,
            call=None if call is None else CALL_KEYS[call],
            risk=risk,
        )


class Predictor:
    """Assesses images under a study, and under a second backbone's if one is given.

    Each model is loaded once, when the first image needs it.
    """

    def __init__(
        self,
        studies: Sequence[Study],
        calibration: str | None = None,
        set_options: SetOptions | None = None,
        model_of: Callable[[StudyInfo], StudyModel] = StudyModel,
    ) -> None:
        self.studies = studies
        head = studies[0].calibration_named(calibration)
        self.sets = [
            study.sets(head if head in study.calibrations else None, set_options)
            for study in studies
        ]
        self._models = [model_of(study.info) for study in studies]
        self._broken: dict[str, str] = {}
        self.report_tiles: Progress = lambda done, total: None

    def decode(self, image: NewImage) -> NewImage:
        """Does all that needs no model, which threads can do side by side."""
        for study in self.studies:
            image.prepared(study)
        return image

    def assess(self, image: NewImage, group: str | None = None) -> Assessment:
        opinions, skip_reasons = [self._opinion(0, image, group)], {}
        for place, study in enumerate(self.studies[1:], 1):
            try:
                opinions.append(self._opinion(place, image, group))
            except UserError as error:
                skip_reasons[study.backbone] = str(error)
                if not isinstance(error, CannotJudge | UnreadableImage):
                    self._broken[study.backbone] = str(error)
        return Assessment(image.name, opinions, skip_reasons)

    def heat_map(self, image: NewImage, opinion: Opinion, label: int | None = None) -> HeatMap:
        """What moved a label's score in the first study's opinion: by default, the likeliest's."""
        study, label = self.studies[0], opinion.likeliest_first[0] if label is None else label
        if (key := study.file.path) not in image.dissections:
            model = self._models[0]
            image.dissections[key] = dissect_image(study, model, image.name, image.content)
        return heat_map_of(opinion, image.dissections[key], label)

    def _opinion(self, place: int, image: NewImage, group: str | None) -> Opinion:
        study, sets = self.studies[place], self.sets[place]
        prepared = image.prepared(study)
        column = sets.set_options.calibrate_by
        if column and group is None and prepared.case is None and image.content:
            group = _subgroup_in_header(study, column, image.content)
        subgroup = subgroup_of(study, column, prepared, group)
        if prepared.needs_model and study.backbone in self._broken:  # Loading it is slow to fail.
            raise UserError(self._broken[study.backbone])
        if isinstance(prepared, PreparedBag):
            prepared = with_embeddings(study, prepared, self._models[place], self.report_tiles)
        else:
            prepared = with_embedding(study, prepared, self._models[place])
        image.prepared_by_study[study.file.path] = prepared
        return opinion_of(study, sets, prepared, subgroup)


def _subgroup_in_header(study: Study, column: str, content: bytes) -> str | None:
    """The subgroup that a DICOM file's own sex, view, maker or institution names, if any."""
    value = header_value(content, column).casefold()
    return next((name for name in study.subgroups.of(column)[0] if name.casefold() == value), None)


def other_backbones(study: Study, files: Sequence[StudyFile]) -> dict[str, StudyFile]:
    """The studies of the same cases, by backbone."""
    alike = comparable(study.file, files)
    return {file.backbone: file for file in alike if file.backbone != study.backbone}


def default_second(others: dict[str, StudyFile]) -> str | None:
    """The best other backbone that can embed an image, unless that is only the pixel baseline."""
    networks = [
        file
        for name, file in others.items()
        if name != BASELINE and file.info.model and not file.info.model.is_module
    ]
    return recommended_file(networks).backbone if networks else None


def with_second(study: Study, second: str | None) -> list[Study]:
    """The study, and the one that gives a second opinion: the named one, or the default."""
    if len(study.cache.files(study.dataset)) == 1 and second is None:
        return [study]
    others = other_backbones(study, study.cache.readable(study.dataset)[0])
    choices = [NO_SECOND, *others]
    name = choices[index_of_name("second backbone", second, choices)] if second else None
    name = name or default_second(others)
    return [study, Study(study.cache, others[name])] if name in others else [study]
