"""The working trade behind α, and how much of each figure is luck."""

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Bars, Block, Row, Section, Text, Tile, Tiles
from uqcore.present.chart import Axis, Chart, Marker, Series
from uqcore.present.colours import GREY
from uqcore.present.sections.class_coverage import coverage_bar
from uqcore.present.sections.coverage import ALPHA_AXIS
from uqcore.present.view import View
from uqcore.stats.conformal.curves import ALPHA_GRID
from uqcore.stats.conformal.planning import one_calibration_set
from uqcore.stats.conformal.set_summary import SIZE_BANDS
from uqcore.stats.inference.intervals import Estimate


def trade_section(view: View) -> list[Block]:
    if view.info.task.multi_label:
        return []
    fixed, whole = view.fixed, view.sets.fixed

    def tile(label: str, found: Estimate, units: np.ndarray, name: str) -> Tile:
        details = [
            f"likely {say.span(found, step)}, {say.counted(n, view.info.unit)}"
            if n
            else "no such case"
            for step, n in enumerate(units.tolist())
        ]
        return Tile(label, list(map(say.percent, found.value)), details, name=name)

    everyone = np.full(len(view.alphas), fixed.units)
    tiles = [
        tile("Answered with one label", fixed.single, everyone, "answered"),
        tile("Wrong among those", fixed.single_error, fixed.single_units, "answered-wrong"),
        tile("Sent for review", fixed.review, everyone, "review"),
    ]
    lines = (
        ("Sent for review", whole.review, fixed.review, view.colour),
        ("Wrong among single answers", whole.single_error, fixed.single_error, GREY),
    )
    chart = Chart(
        "trade",
        ALPHA_AXIS,
        Axis("Share", 0, 1.02, percent=True),
        [
            Series(name, ALPHA_GRID, along.value, colour, variant=place)
            for place, (name, along, _, colour) in enumerate(lines)
        ],
        [Marker(view.alphas, here.value, colour) for _, _, here, colour in lines],
        view.alphas,
    )
    note = Text(
        "A case with one label is answered, and the rest go for review. α does not limit the "
        "error among the answered cases: read it here.",
        "note",
    )
    return [
        Section(
            "Choosing α: answers against reviews",
            [Row([Section("", [Tiles(tiles), note]), chart])],
            folded=True,
        )
    ]


def steadiness(view: View) -> list[Block]:
    if not (steady := view.figures.halvings):
        return []
    covered, size = steady.coverage, steady.set_size
    sentences = [
        f"Over {steady.count} random splits into calibration and test, coverage averages "
        f"{say.percent(covered.mean[step], 1)} ({100 * covered.low[step]:.0f} to "
        f"{100 * covered.high[step]:.0f}%) and set size {size.mean[step]:.2f} "
        f"({size.low[step]:.2f} to {size.high[step]:.2f})."
        for step in view.steps
    ]
    return [Text(sentences, name="halvings")]


def luck_section(view: View) -> Section:
    fixed, units = view.fixed, view.sets.calibration_units
    one = one_calibration_set(view.alphas, units)
    sentences = [
        f"One calibration set of {say.counted(units, view.info.unit)} gives a true coverage of "
        f"{say.span(one, step)}, 95 times in 100."
        for step in view.steps
    ]
    bars = []
    for band, size in enumerate(SIZE_BANDS[: len(view.info.classes)]):
        label = say.counted(size, view.info.task.terms.label) + " or more" * (
            size == SIZE_BANDS[-1]
        )
        bars.append(
            coverage_bar(
                view,
                label,
                fixed.size_units[band],
                fixed.size_coverage,
                band,
                [""] * len(view.alphas),
                1 - view.alphas,
            )
        )
    blocks: list[Block] = [
        Bars(bars, view.colour, "sizes"),
        Text("Nothing is promised for sets of any one size.", "note"),
        *[Text(sentences, name="one-calibration")] * (not view.set_options.is_strict),
    ]
    return Section("Coverage by set size, and the luck of one calibration", blocks, folded=True)
