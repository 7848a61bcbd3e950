"""A validation as plain data: the objects of `uqcore validate --json`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from uqcore.stats.arrays import Floats, Ints, as_alphas, recount
from uqcore.stats.conformal.resampling import Spread
from uqcore.stats.conformal.set_summary import SetSummary
from uqcore.stats.inference.intervals import Estimate, mean_estimate, share_estimate
from uqcore.study.conformal.prediction_sets import PredictionSets
from uqcore.study.external.shift import Recalibration, home_file, measure_shift
from uqcore.study.familiarity import Familiarity
from uqcore.study.results.summary import number
from uqcore.study.study import Study

Row = dict[str, Any]


def shift_row(study: Study, sets: PredictionSets, alpha: float) -> Row:
    file, origin = home_file(study), study.info.origin
    home = Study(study.cache, file) if file else None
    shift, classes = measure_shift(study, sets, as_alphas(alpha), home), study.classes
    return _heading(sets, alpha, origin["study"], origin["site"]) | {
        "dataset": study.dataset,
        "labelled": True,
        "home": _place(shift.home, classes, shift.home_unfamiliar)
        | {
            "role": shift.home_role,
            "auroc": _auroc(shift.home_auroc) if shift.home_auroc else None,
        },
        "unchanged": _place(shift.site, classes, shift.site_unfamiliar)
        | {"falls_short": bool(shift.short[0]), "auroc": _auroc(shift.site_auroc)}
        | {"auroc_fault": shift.ranking_fault},
        "local_unit": shift.local_unit,
        "local": shift.chosen.size if shift.chosen else None,
        "recalibrated": [_recalibrated(each, classes) for each in shift.recalibrations],
        "warnings": list(study.info.warnings),
    }


def unlabelled_row(
    home: Study,
    sets: PredictionSets,
    alpha: float,
    site: str,
    p: Floats,
    distances: Floats,
    units: Ints,
) -> Row:
    """What needs no label: how unfamiliar the images are, and how the sets' sizes changed."""
    check, test = Familiarity(home), home.pool.test
    return _heading(sets, alpha, home.dataset, site) | {
        "dataset": None,
        "labelled": False,
        "home": _sizes(sets.test_p > alpha, home.pool.units[test])
        | {"unfamiliar": _figure(check.usual_share()), "role": "test"},
        "unchanged": _sizes(p > alpha, units)
        | {"unfamiliar": _figure(check.share(distances, units))},
        "local": None,
        "recalibrated": [],
    }


def _heading(sets: PredictionSets, alpha: float, study: str, site: str) -> Row:
    return {
        "study": study,
        "site": site,
        "backbone": sets.info.backbone,
        "calibration": sets.calibration,
        "method": sets.set_options.method,
        "alpha": alpha,
        "per_class": sets.set_options.per_class,
        "must_not_miss": dict(sets.set_options.must_not_miss),
        "calibrate_by": sets.set_options.calibrate_by,
        "synthetic": sets.info.synthetic,
        "unit": sets.info.unit,
    }


def _figure(found: Estimate | Spread | None, *place: int) -> Row | None:
    if found is None:
        return None
    middle = found.mean if isinstance(found, Spread) else found.value
    value, low, high = (number(each[*place, 0]) for each in (middle, found.low, found.high))
    return None if value is None else {"value": value, "range": [low, high]}


def _auroc(estimate: tuple[float, float, float]) -> Row:
    value, *ends = map(number, estimate)
    return {"value": value, "range": ends}


def _place(found: SetSummary, classes: Sequence[str], unfamiliar: Estimate | None) -> Row:
    return {
        "units": found.units,
        "coverage": _figure(found.coverage),
        "set_size": _figure(found.set_size),
        "single": _figure(found.single),
        "unfamiliar": _figure(unfamiliar),
        "class_coverage": {
            name: _figure(found.class_coverage, k) for k, name in enumerate(classes)
        },
        "class_units": dict(zip(classes, found.class_units.tolist(), strict=True)),
    }


def _recalibrated(found: Recalibration, classes: Sequence[str]) -> Row:
    return {
        "local": found.size,
        "measured_on": found.others,
        "draws": found.draws,
        "coverage": _figure(found.coverage),
        "set_size": _figure(found.set_size),
        "class_coverage": {
            name: _figure(found.class_coverage, k) for k, name in enumerate(classes)
        },
    }


def _sizes(inside: np.ndarray, units: Ints) -> Row:
    codes, shares, count = recount(units)
    sizes = inside.sum(axis=1)
    each = np.bincount(codes, shares * sizes, count).astype(np.float64)[:, None]
    single = np.array([shares[sizes == 1].sum() / count])
    return {
        "units": count,
        "set_size": _figure(mean_estimate(each, inside.shape[1])),
        "single": _figure(share_estimate(single, count)),
    }
