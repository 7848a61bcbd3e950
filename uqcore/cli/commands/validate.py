"""`uqcore validate`."""

from dataclasses import replace

from uqcore.cli import options
from uqcore.cli.flags import with_flags_of
from uqcore.cli.text.output import print_json
from uqcore.cli.text.validation import print_validations
from uqcore.pipeline.config import ValidateConfig
from uqcore.pipeline.external.validate import validate_study
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.store.cache import Cache


@with_flags_of(ValidateConfig)
def validate(
    config: ValidateConfig,
    calibration: options.OneCalibration = None,
    method: options.Method = "lac",
    alpha: options.Alpha = DEFAULT_ALPHA,
    per_class: options.PerClass = False,
    must_not_miss: options.MustNotMiss = None,
    calibrate_by: options.CalibrateBy = None,
    confidence: options.Confidence = None,
    positive: options.Positive = None,
    sensitivity: options.Sensitivity = None,
    specificity: options.Specificity = None,
    as_json: options.AsJson = False,
) -> None:
    config = replace(
        config,
        calibration=calibration,
        method=method,
        alpha=alpha,
        per_class=per_class,
        must_not_miss=options.class_levels(must_not_miss),
        calibrate_by=calibrate_by,
        confidence=confidence,
        positive=positive,
        sensitivity=sensitivity,
        specificity=specificity,
    )
    rows = [site.report for site in validate_study(config)]
    if as_json:
        print_json(rows)
    else:
        [home] = Cache.at(config.cache).find(config.name, rows[0]["backbone"])
        print_validations(rows, home.info.noun)
