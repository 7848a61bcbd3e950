"""The `decision` of `validate --json`, for a person to read."""

from typing import cast

import typer

from uqcore.cli.text.output import figure_text, print_table, printable
from uqcore.nouns import Noun
from uqcore.present.decide import wording as decide
from uqcore.present.decide.elsewhere import survival, too_few_in_draws, worsening
from uqcore.present.wording import BY_CONSTRUCTION
from uqcore.stats.decision.rule import CALL_KEYS, Aims
from uqcore.study.decision.results import SIDES
from uqcore.study.results.records import DecisionPlace, Figure, ValidationRow


def print_moved_decision(row: ValidationRow, noun: Noun) -> None:
    if not (moved := row.get("decision")):
        return
    aims, site, unit = Aims(**moved["aims"]), moved["unchanged"], row["unit"]
    places = {"at home": moved["home"], f"{row['site']}, unchanged": site}
    after = next((each for each in moved["recalibrated"] if each["local"] == row["local"]), None)
    if after:
        places[f"set on {after['local']} local"] = after
    wanted = decide.aims_in_words(aims, row["confidence"])
    title = f"Finding {' or '.join(moved['positive'])}, at {wanted}"
    typer.echo(f"\n{printable(title)}")
    remarks = [
        f"Too few {side} {unit}s at home to set the threshold: it needs {count['needs']:,}, "
        f"and has {count['has']:,}. So every {noun} gets the cautious call."
        for side, count in moved["too_few"].items()
    ]
    if not row["labelled"]:
        lines = [
            [name.lower(), *(figure_text(p["calls"][CALL_KEYS[call]]) for p in places.values())]
            for call, name in decide.call_names(aims).items()
        ]
        remarks.append("With no labels, sensitivity and specificity are unknown.")
    else:
        lines = [
            [f"{side} {unit}s", *(str(p.get("units", {}).get(side, "")) for p in places.values())]
            for side in SIDES.values()
        ]
        for figure, name in decide.figure_names(aims).items():
            lines.append([name.lower(), *(_cell(place, figure) for place in places.values())])
        for (figure, aim), side in zip(moved["aims"].items(), SIDES.values(), strict=True):
            if aim and side not in moved["too_few"]:
                found, short = _figure(site, figure), figure in site["falls_short"]
                ends = found["range"] if found else [None, None]
                remarks.append(survival(figure, aim, ends, short, row["site"]))
        remarks += map(worsening, site["worse_than_home"])
    if after:
        remarks.append(too_few_in_draws(after["too_few_share"], after["local"], row["local_unit"]))
    print_table(["", *places], lines)
    typer.echo("\n".join(map(printable, filter(None, remarks))))


def _figure(place: DecisionPlace, name: str) -> Figure | None:
    return cast(Figure | None, place.get(name))


def _cell(place: DecisionPlace, name: str) -> str:
    by_construction = name in place.get("by_construction", ())
    return BY_CONSTRUCTION if by_construction else figure_text(_figure(place, name))
