"""The warning that a data set can be solved without understanding its images."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from uqcore.backbones.catalogue import BASELINE
from uqcore.present.wording import join_names
from uqcore.stats.arrays import Floats
from uqcore.stats.inference.bootstrap import percentile_interval
from uqcore.stats.inference.intervals import stretched
from uqcore.store.cache import StudyFile
from uqcore.store.study_file import read_replicates
from uqcore.study import Study
from uqcore.study.study_choice import comparable


def pixels_warning(files: Sequence[StudyFile]) -> list[str]:
    """A warning, unless some network clearly beats the baseline. The studies share their cases."""
    networks = [file.backbone for file in files if file.backbone != BASELINE]
    if len(networks) in (0, len(files)) or _any_beats_baseline(tuple(files)):
        return []
    return [
        f"Pixels alone do as well: {join_names(networks)} did not clearly beat a thumbnail and a "
        "colour histogram. The model may be reading colour or framing, not disease."
    ]


def pixels_warning_for(study: Study) -> list[str]:
    """`pixels_warning` for the stored studies that are comparable with this one."""
    if all(file.backbone != BASELINE for file in study.cache.files(study.dataset)):
        return []  # Spares checking every file to its last byte.
    return pixels_warning(comparable(study.file, study.cache.readable(study.dataset)[0]))


@lru_cache(maxsize=256)
def _any_beats_baseline(files: tuple[StudyFile, ...]) -> bool:
    auroc = {
        file.backbone: read_replicates(file.path, file.info.recommended)["auroc"] for file in files
    }
    pixels = auroc.pop(BASELINE)
    gaps, widening = [network - pixels for network in auroc.values()], files[0].info.widening
    return any(percentile_interval(stretched(gap, _centre(gap), widening))[0] > 0 for gap in gaps)


def _centre(resampled: Floats) -> float:
    defined = resampled[~np.isnan(resampled)]
    return float(defined.mean()) if defined.size else np.nan
