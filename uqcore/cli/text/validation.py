"""The objects of `validate --json`, for a person to read."""

import shlex
from collections.abc import Sequence

import typer

from uqcore.cli.text.output import print_table, printable, with_range
from uqcore.present.pages.new_hospital import RANKING_FAULTS, too_few_local
from uqcore.stats.conformal.set_summary import FEWEST_TO_TELL
from uqcore.study.external.summary import Row

_FIGURES = {
    "coverage": "coverage",
    "set_size": "set size",
    "single": "single-label sets",
    "unfamiliar": "unfamiliar images",
    "auroc": "auroc",
}
_RANGES = "Recalibrated figures are means, with the range that holds 95% of the draws."


def print_validations(rows: Sequence[Row]) -> None:
    if len(rows) == 1:
        _print_site(rows[0])
    else:
        _print_sites(rows)


def _say(text: str) -> None:
    typer.echo(printable(text))


def _cell(figure: Row | None, name: str = "") -> str:
    digits = 2 if name == "set_size" else 3
    return with_range(figure["value"], figure["range"], digits) if figure else "-"


def _print_title(row: Row, where: str) -> None:
    terms = [row["backbone"], row["calibration"], row["method"], f"alpha {row['alpha']:g}"]
    terms += ["per class"] * row["per_class"]
    terms += [f"{name} at {level:g}" for name, level in row["must_not_miss"].items()]
    terms += [f"calibrated by {row['calibrate_by']}"] * bool(row["calibrate_by"])
    _say(f"{row['study']} {where}{' (synthetic data)' * row['synthetic']}: {', '.join(terms)}")


def _chosen(row: Row) -> Row:
    return next((each for each in row["recalibrated"] if each["local"] == row["local"]), {})


def _print_site(row: Row) -> None:
    _print_title(row, f"at {row['site']}")
    home, site, after = row["home"], row["unchanged"], _chosen(row)
    unit: str = row.get("local_unit") or row["unit"]
    places = {"at home": home, f"{row['site']}, unchanged": site}
    if after:
        places[f"recalibrated on {after['local']}"] = after
    counts = [own.get("units", own.get("measured_on")) for own in places.values()]
    lines = [[f"{row['unit']}s measured", *counts]]
    for name, title in _FIGURES.items():
        if name in site:
            lines.append([title, *(_cell(own.get(name), name) for own in places.values())])
    for name, count in site.get("class_units", {}).items():
        remark = ", too few to tell" * (0 < count < FEWEST_TO_TELL)
        cells = (_cell(own["class_coverage"][name]) for own in places.values())
        lines.append([f"coverage of {name} ({count} here{remark})", *cells])
    print_table(["", *places], lines)
    _say("Ranges are 95% intervals." + f" {_RANGES}" * bool(after))
    if home["role"] == "calibration":
        _say("At home, each calibration case is judged against the others.")
    if not row["labelled"]:
        _say("With no labels, coverage is unknown, and nothing was stored.")
        return
    if site["falls_short"]:
        _say("Unchanged, coverage at this site is lower than chance explains.")
    if site["auroc_fault"]:
        _say(RANKING_FAULTS[site["auroc_fault"]])
    if after:
        if lack := too_few_local(after["local"], unit, row["alpha"]):
            _say(lack)
        typer.echo()
        print_table(
            [f"local {unit}s", "measured on", "draws", "coverage", "set size"],
            [
                [each["local"], each["measured_on"], each["draws"]]
                + [_cell(each[name], name) for name in ("coverage", "set_size")]
                for each in row["recalibrated"]
            ],
        )
    if saved := row.get("saved_as"):
        name = shlex.quote(saved)
        _say(f"Predict with the local thresholds: uqcore predict IMAGE --dataset {name}")


def _print_sites(rows: Sequence[Row]) -> None:
    _print_title(rows[0], "with each site held out")
    headings = ["site", f"{rows[0]['unit']}s", "coverage", "set size", "unfamiliar images", "auroc"]
    print_table(
        [*headings, "local", "recalibrated coverage", "set size", ""],
        [
            [row["site"], row["unchanged"]["units"]]
            + [
                _cell(row["unchanged"][n], n)
                for n in ("coverage", "set_size", "unfamiliar", "auroc")
            ]
            + [row["local"] or "-"]
            + [_cell(_chosen(row).get(name), name) for name in ("coverage", "set_size")]
            + ["falls short" * row["unchanged"]["falls_short"]]
            for row in rows
        ],
    )
    _say(f"Ranges are 95% intervals. {_RANGES}")
    for row in rows:
        if fault := row["unchanged"]["auroc_fault"]:
            _say(f"{row['site']}: {RANKING_FAULTS[fault]}")
        if row["local"] and (lack := too_few_local(row["local"], row["local_unit"], row["alpha"])):
            _say(f"{row['site']}: {lack}")
