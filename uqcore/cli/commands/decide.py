"""`uqcore decide`."""

from typing import Annotated

from typer import Option

from uqcore.cli import options
from uqcore.cli.text.decision import print_decision
from uqcore.cli.text.output import print_json, warn
from uqcore.present.sections.baseline_warning import pixels_warning_for
from uqcore.study import open_study
from uqcore.study.decision.options import DecisionOptions
from uqcore.study.decision.results import decision_row


def decide(
    name: options.DatasetName,
    positive: options.Positive = None,
    sensitivity: options.Sensitivity = None,
    specificity: options.Specificity = None,
    confidence: options.Confidence = None,
    prevalence: options.Prevalence = None,
    backbone: options.OneBackbone = None,
    calibration: options.OneCalibration = None,
    by: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Break the figures down by this column, or at your cut-offs, as in age:40,65.",
        ),
    ] = None,
    as_json: options.AsJson = False,
    cache: options.CacheFolder = None,
) -> None:
    # Without --positive the study is still opened, so that the error can list its classes.
    asked = DecisionOptions.of(positive or (), sensitivity, specificity, confidence, prevalence)
    study = open_study(name, backbone, cache=cache)
    row = decision_row(study, calibration, asked, by)
    for warning in (*row["warnings"], *pixels_warning_for(study)):
        warn(warning)
    if as_json:
        print_json(row)
    else:
        print_decision(row, study.decision(calibration, asked), asked)
