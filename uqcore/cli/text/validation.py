"""The objects of `validate --json`, for a person to read."""

import shlex
from collections.abc import Sequence
from typing import cast

import typer

from uqcore.cli.text.moved_decision import print_moved_decision
from uqcore.cli.text.output import figure_text, print_table, printable
from uqcore.cli.text.report import sets_in_words, terms_of
from uqcore.nouns import Noun
from uqcore.present.pages.new_hospital import ranking_warning, too_few_local
from uqcore.present.wording import BY_CONSTRUCTION
from uqcore.stats.conformal.set_summary import MIN_UNITS_TO_TELL
from uqcore.study.results.records import Figure, Place, ValidationRow

_FIGURES = {
    "coverage": "coverage",
    "set_size": "set size",
    "single": "single-{label} sets",
    "false_alarms": "false alarms",
    "unfamiliar": "unfamiliar {noun}s",
    "auroc": "auroc",
}
_RANGES = "Recalibrated figures are means, with the range that holds 95% of the draws."


def print_validations(rows: Sequence[ValidationRow], noun: Noun) -> None:
    if len(rows) == 1:
        _print_site(rows[0], noun)
    else:
        _print_sites(rows, noun)
    for row in rows:
        print_moved_decision(row, noun)


def _say(text: str) -> None:
    typer.echo(printable(text))


def _cell(place: Place, name: str) -> str:
    if name == "coverage" and place.get("by_construction"):
        return BY_CONSTRUCTION
    return figure_text(cast(Figure | None, place.get(name)), 2 if name == "set_size" else 3)


def _print_title(row: ValidationRow, where: str) -> None:
    mark = " (synthetic data)" if row["synthetic"] else ""
    model = f"{row['backbone']}, {row['calibration']}"
    _say(f"{row['study']} {where}{mark}: {model}, {sets_in_words(row)}")


def _chosen(row: ValidationRow) -> Place:
    """The recalibration on the number of patients that `--local` chose. Empty if there is none."""
    return next((each for each in row["recalibrated"] if each["local"] == row["local"]), Place())


def _print_site(row: ValidationRow, noun: Noun) -> None:
    _print_title(row, f"at {row['site']}")
    home, site, after = row["home"], row["unchanged"], _chosen(row)
    unit = row.get("local_unit", row["unit"])
    places = {"at home": home, f"{row['site']}, unchanged": site}
    if after:
        places[f"recalibrated on {after['local']}"] = after
    counts = [place.get("units", place.get("measured_on")) for place in places.values()]
    lines = [[f"{row['unit']}s measured", *counts]]
    for name, title in _FIGURES.items():
        if name in site:
            figures = (_cell(place, name) for place in places.values())
            lines.append([title.format(label=terms_of(row).label, noun=noun), *figures])
    for name, count in site.get("class_units", {}).items():
        remark = ", too few to tell" if 0 < count < MIN_UNITS_TO_TELL else ""
        cells = [figure_text(place["class_coverage"][name]) for place in places.values()]
        held = {named.strip().casefold() for named in row["must_not_miss"]}
        if home.get("by_construction") and (row["per_class"] or name.casefold() in held):
            cells[0] = BY_CONSTRUCTION
        lines.append([f"coverage of {name} ({count} here{remark})", *cells])
    print_table(["", *places], lines)
    _say(f"Ranges are 95% intervals. {_RANGES}" if after else "Ranges are 95% intervals.")
    if home["role"] == "calibration":
        _say("At home, each calibration case is judged against the others.")
    if home.get("by_construction"):
        _say("With folds they also set the threshold, so coverage at home is no evidence.")
    if not row["labelled"]:
        _say("With no labels, coverage is unknown, and nothing was stored.")
        return
    if site["falls_short"]:
        _say("Unchanged, coverage at this site is lower than chance explains.")
    if site["auroc_fault"]:
        _say(ranking_warning(site["auroc_fault"], terms_of(row)))
    if after:
        if lack := too_few_local(
            after["local"], unit, row["alpha"], terms_of(row), row["confidence"]
        ):
            _say(lack)
        typer.echo()
        print_table(
            [f"local {unit}s", "measured on", "draws", "coverage", "set size"],
            [
                [each["local"], each["measured_on"], each["draws"]]
                + [_cell(each, name) for name in ("coverage", "set_size")]
                for each in row["recalibrated"]
            ],
        )
    if saved := row.get("saved_as"):
        name = shlex.quote(saved)
        _say(f"Predict with the local thresholds: uqcore predict IMAGE --dataset {name}")


def _print_sites(rows: Sequence[ValidationRow], noun: Noun) -> None:
    _print_title(rows[0], "with each site held out")
    headings = ["site", f"{rows[0]['unit']}s", "coverage", "set size", f"unfamiliar {noun}s"]
    print_table(
        [*headings, "auroc", "local", "recalibrated coverage", "set size", ""],
        [
            [row["site"], row["unchanged"]["units"]]
            + [_cell(row["unchanged"], n) for n in ("coverage", "set_size", "unfamiliar", "auroc")]
            + [row["local"] or "-"]
            + [_cell(_chosen(row), name) for name in ("coverage", "set_size")]
            + ["falls short" if row["unchanged"]["falls_short"] else ""]
            for row in rows
        ],
    )
    _say(f"Ranges are 95% intervals. {_RANGES}")
    for row in rows:
        if fault := row["unchanged"]["auroc_fault"]:
            _say(f"{row['site']}: {ranking_warning(fault, terms_of(row))}")
        local, terms = row["local"], terms_of(row)
        alpha, confidence = row["alpha"], row["confidence"]
        if local and (lack := too_few_local(local, row["local_unit"], alpha, terms, confidence)):
            _say(f"{row['site']}: {lack}")
