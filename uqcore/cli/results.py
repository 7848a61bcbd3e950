"""`uqcore report` and `uqcore export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from uqcore.cli import options
from uqcore.cli.output import print_json
from uqcore.cli.report_text import print_report
from uqcore.errors import UserError
from uqcore.pipeline.reporter import Terminal
from uqcore.stats.curves import DEFAULT_ALPHA
from uqcore.study import open_studies, open_study
from uqcore.study.spreadsheet import as_csv


def report(
    name: options.DatasetName,
    backbone: Annotated[str | None, Option(help="Default: all.")] = None,
    calibration: Annotated[str | None, Option(help="The head. Default: all.")] = None,
    method: options.Method = "lac",
    alpha: options.Alpha = DEFAULT_ALPHA,
    per_class: options.PerClass = False,
    must_not_miss: options.MustNotMiss = None,
    calibrate_by: options.CalibrateBy = None,
    as_json: options.AsJson = False,
    cache: options.CacheFolder = None,
) -> None:
    """Print coverage, set sizes and metrics, with their ranges."""
    levels = options.class_levels(must_not_miss)
    studies, warnings = open_studies(name, backbone, cache=cache)
    reports = [
        [
            study.report(
                head,
                method,
                alpha,
                per_class=per_class,
                must_not_miss=levels,
                calibrate_by=calibrate_by,
            )
            for head in ([calibration] if calibration else study.calibrations)
        ]
        for study in studies
    ]
    if len({study.about.fingerprint for study in studies}) > 1:
        warnings.append("These studies have different cases or roles, so they do not compare.")
    warnings += [warning for study in studies for warning in study.about.warnings]
    for warning in dict.fromkeys(warnings):
        Terminal().warn(warning)
    if as_json:
        print_json([row for rows in reports for row in rows])
        return
    for study, rows in zip(studies, reports, strict=True):
        print_report(rows, int(study.measured.sum()))
        typer.echo()


def export(
    name: options.DatasetName,
    out: Annotated[Path, Option(metavar="FILE", help="Ends in .csv or .parquet.")],
    backbone: options.OneBackbone = None,
    calibration: options.OneCalibration = None,
    method: options.Method = "lac",
    per_class: options.PerClass = False,
    must_not_miss: options.MustNotMiss = None,
    calibrate_by: options.CalibrateBy = None,
    cache: options.CacheFolder = None,
) -> None:
    """Write each case's role, probabilities and p-values."""
    kind, levels = out.suffix.lower(), options.class_levels(must_not_miss)
    if kind not in (".csv", ".parquet"):
        raise UserError(f"Cannot tell the format of {out}. End its name in .csv or .parquet.")
    study = open_study(name, backbone, cache=cache)
    table = study.export(
        calibration, method, per_class=per_class, must_not_miss=levels, calibrate_by=calibrate_by
    )
    content = as_csv(table).encode() if kind == ".csv" else table.to_parquet(index=False)
    try:
        out.write_bytes(content)
    except OSError as error:
        raise UserError(f"Cannot write {out}: {error.strerror}. Choose another --out.") from error
    cases = f"{len(table):,}{' synthetic' * study.about.synthetic} cases"
    head = study.calibration_named(calibration)
    Terminal().note(f"Wrote {cases} to {out} ({study.backbone}, {head}, {method}).")
