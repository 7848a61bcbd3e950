"""The rows of `report --json`, for a person to read."""

from collections.abc import Callable, Sequence
from typing import Any

import typer

from uqcore.cli.text.output import print_table, printable, with_range
from uqcore.stats.conformal.set_summary import FEWEST_TO_TELL

Row = dict[str, Any]

_HEADLINE_METRICS = ("accuracy", "auroc", "ece")
_FINDING_METRICS = ("auroc", "auprc", "balanced_accuracy", "mcc", "ece")
_LABEL_SETS = ("empty sets", "single-label sets", "larger sets")
_FINDING_SETS = ("no finding flagged", "one finding flagged", "several flagged")


def print_overview(rows: Sequence[Row]) -> None:
    """One line for each row. The rows share a data set, a method and α."""
    first = rows[0]
    _print_title(first)
    metrics = [name for name in _HEADLINE_METRICS if name in first["metrics"]]
    print_table(
        ["backbone", "calibration", f"test {first['unit']}s", "coverage", "set size", *metrics],
        [
            [row["backbone"], row["calibration"], row["test_units"]]
            + [_set_figure(row, "coverage"), _set_figure(row, "set_size", 2)]
            + [_metric(row, name) for name in metrics]
            for row in rows
        ],
    )


def print_report(rows: Sequence[Row], held_out_images: int) -> None:
    """One study, with a column for each head."""
    first, units = rows[0], f"{rows[0]['unit']}s"

    def line(name: str, n: str, cell: Callable[..., str], *arguments: object) -> list[str]:
        return [name, n, *(cell(row, *arguments) for row in rows)]

    _print_title(first, f" with {first['backbone']}")
    findings = "finding_metrics" in first
    basis = f"{first['calibration_units']} {units}{' with a finding' * findings}"
    typer.echo(f"Calibrated on {basis}. Ranges are 95% intervals.")
    tested = f"{first['test_units']} {units}"
    # With findings, `test_units` counts only those that have one, and set sizes count them all.
    everyone = f"all test {units}" if findings else tested
    empty, single, larger = _FINDING_SETS if findings else _LABEL_SETS
    lines = [
        line("coverage", tested, _set_figure, "coverage"),
        line("set size", everyone, _set_figure, "set_size", 2),
        line(empty, everyone, _set_figure, "empty"),
        line(single, everyone, _set_figure, "single"),
        line(larger, everyone, _set_figure, "larger"),
    ]
    for name, count in first["class_units"].items():
        lines.append(line(f"coverage of {name}", f"{count} {units}", _class_coverage, name))
    if steady := first["halvings"]:
        lines.append(line("mean coverage", f"{steady['count']} halvings", _over_halvings))
    lines.append(line(f"least covered {'finding' if findings else 'class'}", "", _worst_class))
    mean, images = "mean " * findings, f"{held_out_images} images"
    titles = {"auprc": f"auprc of {first['positive']}"} if first["positive"] else {}
    lines += [line(titles.get(m, mean + m), images, _metric, m) for m in first["metrics"]]
    heads = [row["calibration"] + " (recommended)" * row["recommended"] for row in rows]
    print_table(["", "n", *heads], lines)
    for name, lack in first["too_few"].items():
        typer.echo(
            f"{printable(name)} is in every set: this level needs {lack['needs']} calibration "
            f"{units}, and it has {lack['has']}."
        )
    if findings:
        _print_findings(next((row for row in rows if row["recommended"]), first), images)
        typer.echo(
            f"Coverage is the share of true findings flagged, on average over {units} with a "
            "finding. It is not a probability for any one, and does not limit false alarms."
        )
    else:
        typer.echo(
            f"Coverage is an average over {units} like these, not a probability for any one."
        )


def _print_findings(row: Row, images: str) -> None:
    typer.echo(f"\nEach finding on its own, on {images}, with calibration {row['calibration']}:")
    print_table(
        ["finding", *_FINDING_METRICS],
        [
            [
                name,
                *(with_range(own[m], row["finding_intervals"][name][m]) for m in _FINDING_METRICS),
            ]
            for name, own in row["finding_metrics"].items()
        ],
    )


def _print_title(row: Row, backbone: str = "") -> None:
    set_options = [row["method"], f"alpha {row['alpha']:g}", *["per class"] * row["per_class"]]
    set_options += [f"{name} at {level:g}" for name, level in row["must_not_miss"].items()]
    set_options += [f"calibrated by {row['calibrate_by']}"] if row["calibrate_by"] else []
    mark = " (SYNTHETIC images: not real results)" * row["synthetic"]
    typer.echo(printable(f"{row['dataset']}{backbone}{mark}: {', '.join(set_options)}"))


def _set_figure(row: Row, name: str, digits: int = 3) -> str:
    return with_range(row[name], row["set_intervals"][name], digits)


def _class_coverage(row: Row, name: str) -> str:
    return with_range(row["class_coverage"][name], row["class_intervals"][name])


def _over_halvings(row: Row) -> str:
    return with_range(row["halvings"]["coverage"], row["halvings"]["coverage_range"])


def _worst_class(row: Row) -> str:
    return row["worst_class"] or f"too few to tell (under {FEWEST_TO_TELL})"


def _metric(row: Row, name: str) -> str:
    return with_range(row["metrics"][name], row["intervals"][name])
