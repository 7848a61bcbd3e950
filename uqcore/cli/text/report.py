"""The objects of `report --json`, for a person to read."""

from collections.abc import Callable, Sequence
from typing import cast

import typer

from uqcore.cli.text.output import print_table, printable, with_range
from uqcore.errors import listing
from uqcore.present.wording import confidence_percent, fold_bounds
from uqcore.stats.conformal.set_summary import MIN_UNITS_TO_TELL
from uqcore.study.results.records import FalseAlarmShare, Heading, ReportRow
from uqcore.tasks import TASKS
from uqcore.tasks.terms import Terms

SET_BY_AIM = "set by the aim"
"""In place of a coverage whose cases set the threshold themselves."""
_HEADLINE_METRICS = ("accuracy", "auroc", "ece")
_FINDING_METRICS = ("auroc", "auprc", "balanced_accuracy", "mcc", "ece")
_LABEL_SETS = ("empty sets", "single-label sets", "larger sets")
_FINDING_SETS = ("no finding flagged", "one finding flagged", "several flagged")


def headlined(row: ReportRow) -> ReportRow:
    """The row with its headline's figures in place of the stored split's."""
    return cast(ReportRow, {**row, **row["headline"], "test_units": row["headline"]["units"]})


def print_overview(rows: Sequence[ReportRow]) -> None:
    """Prints one line for each row. The rows share a data set, a method and α."""
    rows = list(map(headlined, rows))
    first = rows[0]
    _print_title(first)
    metrics = [name for name in _HEADLINE_METRICS if name in first["metrics"]]
    print_table(
        ["backbone", "calibration", f"{first['unit']}s", "coverage", "set size", *metrics],
        [
            [row["backbone"], row["calibration"], row["test_units"]]
            + [set_figure(row, "coverage"), set_figure(row, "set_size")]
            + [_metric(row, name) for name in metrics]
            for row in rows
        ],
    )
    if first["coverage_by_construction"]:
        typer.echo(_not_evidence(first))


def print_report(rows: Sequence[ReportRow], held_out: int, noun: str = "image") -> None:
    """Prints one study, with a column for each head."""
    rows = list(map(headlined, rows))
    first, units, images = rows[0], f"{rows[0]['unit']}s", f"{held_out} {noun}s"

    def line(name: str, n: str, cell: Callable[..., str], *arguments: object) -> list[str]:
        return [name, n, *(cell(row, *arguments) for row in rows)]

    tested = f"{first['test_units']} {units}"
    terms, findings = terms_of(first), "finding_metrics" in first
    # `test_units` counts only those that have a finding, and set sizes count them all.
    all_tested, mean = (f"all {units}", "mean ") if findings else (tested, "")
    _print_title(first, f" with {first['backbone']}")
    basis = f"{first['calibration_units']} {units}{terms.labelled}"
    if first["coverage_by_construction"]:
        typer.echo(
            f"Cross-validated in {first['folds']} folds: each of {basis} is judged against all the "
            f"others. Ranges are 95% intervals, widened by {first['interval_widening']:g}."
        )
    elif halvings := first["halvings"]:
        typer.echo(
            f"Means over {halvings['count']} random splits of {tested}{terms.labelled}, half of "
            "which calibrate. Ranges are 95% intervals."
        )
    else:
        typer.echo(f"Calibrated on {basis}. Ranges are 95% intervals.")
    lines = [line("coverage", tested, set_figure, "coverage")]
    sizes = ("set size", *(_FINDING_SETS if findings else _LABEL_SETS))
    for title, name in zip(sizes, ("set_size", "empty", "single", "larger"), strict=True):
        lines.append(line(title, all_tested, set_figure, name))
    if findings:
        clear = f"{first['false_alarms']['units']} {units} with no finding"
        lines.append(line("false alarms", clear, lambda row: _share(row["false_alarms"])))
    for name, count in first["class_units"].items():
        lines.append(line(f"coverage of {name}", f"{count} {units}", _class_coverage, name))
    lines.append(line(f"least covered {terms.kind}", "", _worst_class))
    if any(row["headline"]["under_aim"] for row in rows):
        lines.append(line("surely under the aim", "", _under_aim))
    titles = {"auprc": f"auprc of {first['positive']}"} if first["positive"] else {}
    lines += [
        line(titles.get(name, mean + name), images, _metric, name) for name in first["metrics"]
    ]
    heads = [row["calibration"] + (" (recommended)" if row["recommended"] else "") for row in rows]
    print_table(["", "n", *heads], lines)
    if first["coverage_by_construction"]:
        typer.echo(_not_evidence(first))
    for name, shortfall in first["too_few"].items():
        typer.echo(
            f"{printable(name)} is {terms.always}: this level needs {shortfall['needs']} "
            f"calibration {units}, and it has {shortfall['has']}."
        )
    if findings:
        _print_findings(next((row for row in rows if row["recommended"]), first), images, noun)
        typer.echo(
            f"Coverage is the share of true findings flagged, on average over {units} with a "
            "finding. It is not a probability for any one, and does not limit false alarms."
        )
    else:
        typer.echo(
            f"Coverage is an average over {units} like these, not a probability for any one."
        )


def _not_evidence(row: ReportRow) -> str:
    scope = f"Coverage, also of each {terms_of(row).kind}," if row["per_class"] else "Coverage"
    return (
        f"{scope} is no evidence here: with folds, these {row['unit']}s set the threshold "
        f"themselves.\n{fold_bounds(row['alpha'])}"
    )


def _print_findings(row: ReportRow, images: str, noun: str) -> None:
    typer.echo(f"\nEach finding on its own, on {images}, with calibration {row['calibration']}:")
    intervals, alarms = row["finding_intervals"], row["finding_false_alarms"]
    lines = []
    for name, values in row["finding_metrics"].items():
        metrics = (with_range(values[m], intervals[name][m]) for m in _FINDING_METRICS)
        lines.append([name, *metrics, _share(alarms[name])])
    print_table(["finding", *_FINDING_METRICS, "false alarms"], lines)
    typer.echo(
        f"A finding's false alarms are the test {row['unit']}s without it who had it flagged."
    )
    if uncertain := [f"{name} {n:,}" for name, n in row["finding_uncertain"].items() if n]:
        typer.echo(printable(f"Left out as uncertain, in {noun}s: {', '.join(uncertain)}."))


def _share(share: FalseAlarmShare) -> str:
    return with_range(share["value"], share["interval"])


def terms_of(row: Heading) -> Terms:
    return TASKS[row["task"]].terms


def sets_in_words(row: Heading) -> str:
    """The method, α and guarantee, for a title."""
    terms = [row["method"], f"alpha {row['alpha']:g}"]
    if row["per_class"]:
        terms.append(f"per {terms_of(row).kind}")
    terms += [f"{name} at {level:g}" for name, level in row["must_not_miss"].items()]
    if row["calibrate_by"]:
        terms.append(f"calibrated by {row['calibrate_by']}")
    if row["confidence"]:
        terms.append(f"{confidence_percent(row['confidence'])} confidence")
    return ", ".join(terms)


def _print_title(row: ReportRow, backbone: str = "") -> None:
    mark = " (SYNTHETIC images: not real results)" if row["synthetic"] else ""
    typer.echo(printable(f"{row['dataset']}{backbone}{mark}: {sets_in_words(row)}"))


def set_figure(row: ReportRow, name: str) -> str:
    """One of the figures in `set_intervals`, with its range."""
    if name == "coverage" and row["coverage_by_construction"]:
        return SET_BY_AIM
    value = cast(float | None, row.get(name))
    return with_range(value, row["set_intervals"][name], 2 if name == "set_size" else 3)


def _class_coverage(row: ReportRow, name: str) -> str:
    return with_range(row["class_coverage"][name], row["class_intervals"][name])


def _under_aim(row: ReportRow) -> str:
    return listing(row["headline"]["under_aim"], 3) or "-"


def _worst_class(row: ReportRow) -> str:
    if (worst := row["worst_class"]) is None:
        return f"too few to tell (under {MIN_UNITS_TO_TELL})"
    shares = row["class_coverage"]
    lowest = min(share for share in shares.values() if share is not None)
    return worst if shares[worst] == lowest else f"{worst}, of those large enough to tell"


def _metric(row: ReportRow, name: str) -> str:
    return with_range(row["metrics"][name], row["intervals"][name])
