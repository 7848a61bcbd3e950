"""`uqcore validate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uqcore.cli import options
from uqcore.cli.commands.run import Column, TestOn
from uqcore.cli.text.output import print_json
from uqcore.cli.text.validation import print_validations
from uqcore.errors import UserError
from uqcore.pipeline.external.validate import validate as validate_study
from uqcore.stats.conformal.curves import DEFAULT_ALPHA


def validate(
    name: options.DatasetName,
    source: Annotated[
        str | None, Argument(help="The new site's images, in any form that `uqcore run` reads.")
    ] = None,
    backbone: options.OneBackbone = None,
    site: Annotated[str | None, Option(help="The site's name. Default: the source's.")] = None,
    test_on: TestOn = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="A labels table.")] = None,
    image_column: Column = None,
    label_column: Column = None,
    patient_column: Column = None,
    split_column: Column = None,
    pairs: Annotated[
        list[str] | None,
        Option("--map", metavar="THEIRS=OURS", help="Pair two names of a class. Repeatable."),
    ] = None,
    unlabelled: Annotated[
        bool, Option("--unlabelled", help="Ignore any labels, and report only the shift.")
    ] = False,
    other_patients: Annotated[
        bool, Option("--other-patients", help="State that equal patient ids are other people.")
    ] = False,
    limit: options.Limit = None,
    local: Annotated[
        int | None,
        Option(metavar="N", help="Recalibrate on N local patients. Default: half, at most 100."),
    ] = None,
    save_as: Annotated[
        str | None, Option(metavar="NAME", help="Store a study calibrated on those patients.")
    ] = None,
    calibration: options.OneCalibration = None,
    method: options.Method = "lac",
    alpha: options.Alpha = DEFAULT_ALPHA,
    per_class: options.PerClass = False,
    must_not_miss: options.MustNotMiss = None,
    calibrate_by: options.CalibrateBy = None,
    as_json: options.AsJson = False,
    device: options.Device = "auto",
    replace: options.Replace = False,
    cache: options.CacheFolder = None,
) -> None:
    """Apply a study, unchanged, at another site, and show what recalibrating there restores."""
    found = validate_study(
        name,
        source,
        backbone=backbone,
        site=site,
        test_on=test_on,
        labels=labels,
        image_column=image_column,
        label_column=label_column,
        patient_column=patient_column,
        split_column=split_column,
        map=_class_pairs(pairs or ()),
        unlabelled=unlabelled,
        other_patients=other_patients,
        limit=limit,
        local=local,
        save_as=save_as,
        calibration=calibration,
        method=method,
        alpha=alpha,
        per_class=per_class,
        must_not_miss=options.class_levels(must_not_miss),
        calibrate_by=calibrate_by,
        device=device,
        replace=replace,
        cache=cache,
    )
    (print_json if as_json else print_validations)([each.report for each in found])


def _class_pairs(pairs: Sequence[str]) -> dict[str, str]:
    """Splits at the first equals sign that has a name before it."""
    mapping: dict[str, str] = {}
    for pair in pairs:
        rest, _, ours = pair[1:].partition("=")
        if not ours:
            raise UserError(f"--map takes THEIRS=OURS, as in 0=Healthy, not '{pair}'.")
        if mapping.setdefault(pair[0] + rest, ours) != ours:
            raise UserError(f"--map gives '{pair[0] + rest}' two classes. Keep one.")
    return mapping
