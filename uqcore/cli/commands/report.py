"""`uqcore report` and `uqcore export`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from uqcore.cli import options
from uqcore.cli.report_files import ReportFiles, write_file
from uqcore.cli.text.audit import print_verdict
from uqcore.cli.text.guarantee import print_details
from uqcore.cli.text.output import note, print_json, warn
from uqcore.cli.text.report import print_report
from uqcore.errors import UserError
from uqcore.present.sections.baseline_warning import pixels_warning_for
from uqcore.present.view import View, with_distinct_colours
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.store.cache import Cache
from uqcore.study import SetOptions, Study, open_study
from uqcore.study.conformal.review_share import alpha_for_review, cases_to_choose_on
from uqcore.study.decision.options import decision_options
from uqcore.study.first_views.usual_report import opened_for_report, usual_report
from uqcore.study.results.export import export_table
from uqcore.study.results.records import ReportRow
from uqcore.study.results.report import report_row
from uqcore.study.results.spreadsheet import as_csv
from uqcore.study.study_choice import readable_files, recommended_file

Model = tuple[Study, str | None]
"""A study and one of its heads, or None where the user named no head."""
_USUAL = SetOptions(), DEFAULT_ALPHA, None, None, None, None


def report(
    context: typer.Context,
    name: options.DatasetName,
    backbone: Annotated[str | None, Option(help="Default: all.")] = None,
    calibration: Annotated[str | None, Option(help="The head. Default: all.")] = None,
    model: Annotated[
        list[str] | None,
        Option(metavar="BACKBONE:HEAD", help="Repeatable. The first is the reference."),
    ] = None,
    method: options.Method = "lac",
    alpha: options.Alpha = DEFAULT_ALPHA,
    per_class: options.PerClass = False,
    must_not_miss: options.MustNotMiss = None,
    calibrate_by: options.CalibrateBy = None,
    confidence: options.Confidence = None,
    by: Annotated[
        str | None,
        Option(
            metavar="COLUMN",
            help="Break the figures down by this column, or at your cut-offs, as in age:40,65.",
        ),
    ] = None,
    max_review: Annotated[
        float | None,
        Option(
            metavar="SHARE",
            help="In place of --alpha: the safest α that sends at most this share for review.",
        ),
    ] = None,
    positive: Annotated[
        list[str] | None,
        Option(
            metavar="A[,B]",
            help="Adds this decision to the files, as in `uqcore decide`. "
            "Of two classes, also whose AUPRC to give. Default: the second's.",
        ),
    ] = None,
    sensitivity: options.Sensitivity = None,
    specificity: options.Specificity = None,
    prevalence: options.Prevalence = None,
    halvings: Annotated[
        int | None, Option(min=0, metavar="N", help="Halvings to average over. Default: up to 200.")
    ] = None,
    as_json: options.AsJson = False,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a report that opens offline and prints.")
    ] = None,
    images: Annotated[bool, Option("--images", help="Put patient images in --html.")] = False,
    figures: Annotated[
        Path | None, Option(metavar="DIR", help="Write each chart as SVG, PDF and CSV.")
    ] = None,
    table: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write all tables as .docx or .xlsx, or the comparison as .tex, .csv or .md.",
        ),
    ] = None,
    tables: Annotated[
        Path | None, Option(metavar="DIR", help="Write every table in each of those formats.")
    ] = None,
    cache: options.CacheFolder = None,
) -> None:
    wanted = ReportFiles(html, images, figures, table, tables)
    levels = options.class_levels(must_not_miss)
    set_options = SetOptions.of(method, per_class, levels, calibrate_by, confidence=confidence)
    decision = decision_options(positive, sensitivity, specificity, confidence, prevalence)
    if not wanted and (sensitivity or specificity or prevalence):
        raise UserError(
            "A decision goes in the report's files. Add --html FILE, or use `uqcore decide`."
        )
    if model and (backbone or calibration):
        raise UserError("--model names a backbone and a head. Drop --backbone and --calibration.")
    store = Cache.at(cache)
    context.with_resource(store.reading())
    choices = set_options, alpha, calibration, by, max_review, halvings
    is_usual = choices == _USUAL and not (wanted or model or positive)
    if model:
        models, faults = _named_models(name, model, cache), list[str]()
    else:
        files, faults = readable_files(store, name, backbone)
        studies = [(opened_for_report if is_usual else Study)(store, file) for file in files]
        if max_review is not None:
            best = recommended_file([study.file for study in studies])
            studies = [study for study in studies if study.file is best]
        models = [(study, calibration) for study in studies]
    _warn([study for study, _ in models], faults, set_options)
    if wanted:
        from uqcore.present.decide.paper import with_decision  # It brings the charts along.

        ordered = models if model else _recommended_first(models)
        if max_review is not None:
            study, head = ordered[0]
            alpha = alpha_for_review(study, study.sets(head, set_options), max_review).alpha
            cases = cases_to_choose_on(study)
            note(f"α = {alpha:g}, chosen on the {cases} of {study.backbone}.")
        views = [
            with_decision(
                View(study, study.calibration_named(head), set_options, alpha, by), decision
            )
            for study, head in ordered
        ]
        wanted.write(with_distinct_colours(views), faults)
        set_options = views[0].set_options
    elif positive:
        set_options = replace(set_options, positive=positive[-1])
    if wanted and not as_json:
        return
    reports: dict[Study, list[ReportRow]] = {}
    for study, chosen in models:
        if is_usual:
            reports[study] = usual_report(study)
            continue
        # Each head would find another α, and the columns of a report share one.
        heads: Sequence[str | None] = (
            [chosen] if chosen or max_review is not None else list(study.calibrations)
        )
        rows = [
            report_row(study, study.sets(head, set_options), alpha, halvings, by, max_review)
            for head in heads
        ]
        reports.setdefault(study, []).extend(rows)
    if as_json:
        print_json([row for rows in reports.values() for row in rows])
        return
    print_verdict((models if model else _recommended_first(models))[0][0])
    for study, rows in reports.items():
        print_report(rows, study.census.measured, study.info.noun)
        print_details(next((row for row in rows if row["recommended"]), rows[0]))
        typer.echo()


def _named_models(name: str, pairs: Sequence[str], cache: Path | None) -> list[Model]:
    studies: dict[str, Study] = {}
    models: list[Model] = []
    for pair in pairs:
        backbone, _, head = pair.rpartition(":")
        if not backbone or not head:
            raise UserError(f"--model takes BACKBONE:HEAD, as in resnet50:none, not '{pair}'.")
        study = open_study(name, backbone, cache=cache)
        models.append((studies.setdefault(study.backbone, study), study.calibration_named(head)))
    return list(dict.fromkeys(models))


def _recommended_first(models: Sequence[Model]) -> list[Model]:
    best = recommended_file([study.file for study, _ in models])
    return sorted(models, key=lambda model: model[0].file is not best)


def _warn(studies: Sequence[Study], faults: Sequence[str], set_options: SetOptions) -> None:
    warnings = list(faults)
    if len({study.info.fingerprint for study in studies}) > 1:
        warnings.append("These studies have different cases or roles, so they do not compare.")
    warnings += [warning for study in studies for warning in study.info.warnings]
    warnings += [warning for study in studies for warning in pixels_warning_for(study)]
    warnings += [warning for study in studies for warning in set_options.caveats(study.info)]
    for warning in dict.fromkeys(warnings):
        warn(warning)


def export(
    name: options.DatasetName,
    out: Annotated[Path, Option(metavar="FILE", help="Ends in .csv, .parquet or .xlsx.")],
    backbone: options.OneBackbone = None,
    calibration: options.OneCalibration = None,
    method: options.Method = "lac",
    per_class: options.PerClass = False,
    must_not_miss: options.MustNotMiss = None,
    calibrate_by: options.CalibrateBy = None,
    confidence: options.Confidence = None,
    columns: Annotated[
        bool, Option("--columns", help="Add every column of the data set's table.")
    ] = False,
    column: Annotated[
        list[str] | None, Option(metavar="NAME", help="Add this one of them. Repeatable.")
    ] = None,
    tune: Annotated[bool, Option("--tune", help="Add the tune cases' probabilities.")] = False,
    cache: options.CacheFolder = None,
) -> None:
    kind, levels = out.suffix.lower(), options.class_levels(must_not_miss)
    if kind not in (".csv", ".parquet", ".xlsx"):
        raise UserError(
            f"Cannot tell the format of {out}. End its name in .csv, .parquet or .xlsx."
        )
    if columns and column:
        raise UserError("--columns adds every column. Drop it, or drop --column.")
    study = open_study(name, backbone, cache=cache)
    set_options = SetOptions.of(method, per_class, levels, calibrate_by, confidence=confidence)
    for caveat in set_options.caveats(study.info):
        warn(caveat)
    if columns and study.stored.columns.empty:
        warn("--columns adds nothing: the data set came with no table.")
    if tune and not len(study.tune):
        warn("--tune adds nothing: no case of this study has the role tune.")
    table = export_table(
        study.stored, study.sets(calibration, set_options), column or columns, tune
    )
    if kind == ".xlsx":
        from uqcore.present.report.tables.excel import as_plain_excel  # Slow to import.

        content = as_plain_excel("synthetic cases" if study.info.synthetic else "cases", table)
    else:
        content = as_csv(table).encode() if kind == ".csv" else table.to_parquet(index=False)
    write_file(out, content, "--out")
    cases = f"{len(table):,} synthetic cases" if study.info.synthetic else f"{len(table):,} cases"
    head = study.calibration_named(calibration)
    note(f"Wrote {cases} to {out} ({study.backbone}, {head}, {method}).")
