"""The reasons for distrust that lie in a study's results, where an audit's lie in its data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from uqcore.errors import UserError
from uqcore.present import wording as say
from uqcore.present.sections.baseline_warning import pixels_warning, pixels_warning_for
from uqcore.stats.conformal.curves import ALPHA_GRID, DEFAULT_ALPHA
from uqcore.stats.conformal.set_summary import MIN_UNITS_TO_TELL
from uqcore.store.cache import Cache, StudyFile
from uqcore.study import Study
from uqcore.study.audit.records import Severity
from uqcore.study.external.shift import falls_short, is_validation
from uqcore.study.study import is_large
from uqcore.study.study_choice import comparable

_STEP = int(abs(ALPHA_GRID - DEFAULT_ALPHA).argmin())
"""Sets are judged at the usual α, so that no slider can move a verdict."""
_POOR_COVERAGE = 0.75
"""Some classes always lie under the aim. One that surely does is a doubt only below this."""


@dataclass(frozen=True)
class Doubt:
    """A reason to trust a model less. It names no image and no patient."""

    severity: Severity
    reason: str
    """One sentence, in a clinician's words."""
    detail: str = ""


def doubts(study: Study, files: Sequence[StudyFile] | None = None) -> list[Doubt]:
    """The doubts about a study's recommended head. `files` are the cache's, if already listed."""
    if files is None:
        pixels, files = pixels_warning_for(study), study.cache.readable()[0]
    else:
        pixels = pixels_warning(comparable(study.file, files))
    found = [Doubt("serious", say.SYNTHETIC)] if study.info.synthetic else []
    found += [*_unproven(study), *_lost_coverage(study, files)]
    if pixels:
        reason = "Pixels alone do as well, so the model may read colour or framing, not disease."
        found.append(Doubt("caution", reason, pixels[0]))
    return [*found, *_missed_classes(study)]


def bearing_on(file: StudyFile, files: Sequence[StudyFile]) -> list[StudyFile]:
    """Those of the cache's files that `doubts` reads for one study."""
    return [*comparable(file, files), *_validations_of(file, files)]


def _validations_of(file: StudyFile, files: Sequence[StudyFile]) -> list[StudyFile]:
    home = file.dataset, file.backbone, file.info.created
    sites = ((each, each.info.origin) for each in files if is_validation(each.info))
    return [each for each, of in sites if (of["study"], each.backbone, of["created"]) == home]


def _unproven(study: Study) -> Iterator[Doubt]:
    """Where the test does not show that the model has learnt anything."""
    info, units = study.info, study.census.measured_units
    value, low, high = study.metric(None, "auroc")
    apart = info.terms.told_apart
    if units < MIN_UNITS_TO_TELL:
        yield Doubt("serious", f"The model was tested on only {say.counted(units, info.unit)}.")
    elif np.isnan(value):
        reason = f"The test cases are too alike to show whether it tells {apart} apart."
        yield Doubt("caution", reason, "No label is both present and absent among them.")
    elif low <= 0.5:
        detail = f"Its AUROC is {say.with_interval(value, low, high, 2)}, and guessing gives 0.5."
        yield Doubt("serious", f"The model does not clearly tell {apart} apart.", detail)


def _lost_coverage(study: Study, files: Sequence[StudyFile]) -> Iterator[Doubt]:
    """A shortfall rules out the sets at that site, and is a caution for the study at home."""
    remedy = "That is lower than chance explains. Recalibrate on a site's own patients before use."
    if is_validation(study.info) and (shortfall := _shortfall(study)):
        yield Doubt("serious", shortfall, remedy)
    shortfalls: list[str] = []
    for site in _validations_of(study.file, files):
        with suppress(UserError):  # Every page already names a damaged study.
            shortfalls += filter(None, [_stored_shortfall(study.cache, site)])
    if shortfalls:
        yield Doubt("caution", shortfalls[0], " ".join([*shortfalls[1:], remedy]))


@lru_cache(maxsize=256)
def _stored_shortfall(cache: Cache, file: StudyFile) -> str:
    return _shortfall(Study(cache, file, lazy=is_large(file.info)))


def _shortfall(validation: Study) -> str:
    sets, info = validation.sets(), validation.info
    if not falls_short(sets, sets.fixed)[_STEP]:
        return ""
    goal = info.task.terms.goal.format(aim=say.aim(DEFAULT_ALPHA), unit=info.unit)
    reached = say.of_100(sets.fixed.coverage.value[_STEP])
    return f"The model aims to {goal}, but at {info.origin['site']} it did for {reached}."


def _missed_classes(study: Study) -> Iterator[Doubt]:
    (covered, surely_short), info, terms = study.class_coverage(), study.info, study.info.task.terms
    is_poor = (surely_short & (covered.value < _POOR_COVERAGE))[:, _STEP]
    if poor := [k for k in np.argsort(covered.value[:, _STEP], kind="stable") if is_poor[k]]:
        shares = [f"{info.classes[k]} {say.with_span(covered, k, _STEP)}" for k in poor]
        yield Doubt(
            "caution",
            f"The model often misses {say.join_names([info.classes[k] for k in poor], 3)}.",
            f"{terms.inside.capitalize()}, where the aim is {say.aim(DEFAULT_ALPHA)}%: "
            f"{say.join_names(shares)}. On Explore, under Guarantee, every {terms.kind} can be "
            "held to the aim.",
        )
