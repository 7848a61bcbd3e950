"""Backbones across data sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Live, Row, Section, Table, Text
from uqcore.present.chart import Axis, Chart, Marker, Series
from uqcore.present.colours import GREY, backbone_colours
from uqcore.present.compare import FIGURES
from uqcore.present.coverage import ALPHA_AXIS
from uqcore.stats.curves import ALPHA_GRID
from uqcore.stats.metrics import LOWER_IS_BETTER
from uqcore.store.cache import Cache, StudyFile
from uqcore.study.benchmark.published import PAPER, published
from uqcore.study.benchmark.scores import Entry, by_backbone, entry_of, mean_score, step_of

SEEN = "†"
SEEN_NOTE = f"{SEEN} This backbone was pre-trained on the test data, so its figures may flatter it."
_ALWAYS_SHOWN = ("mcc", "auroc", "ece", "set_size")
_MOST_GRIDS = 12


@dataclass(frozen=True)
class Board:
    cache: Cache
    files: tuple[StudyFile, ...]
    calibration: str
    method: str

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry_of(self.cache, file, self.method) for file in self.files]

    @cached_property
    def groups(self) -> dict[str, list[Entry]]:
        return by_backbone(self.entries, self.calibration)

    @cached_property
    def colours(self) -> dict[str, str]:
        return backbone_colours(self.cache)

    @cached_property
    def datasets(self) -> dict[str, dict[str, Entry]]:
        table: dict[str, dict[str, Entry]] = {file.dataset: {} for file in self.files}
        for backbone, entries in self.groups.items():
            for entry in entries:
                table[entry.about.dataset][backbone] = entry
        return {name: own for name, own in table.items() if own}

    def swatch(self, backbone: str, entries: Sequence[Entry]) -> Cell:
        seen = f" {SEEN}" * any(entry.saw_the_data for entry in entries)
        return Cell(backbone + seen, colour=self.colours.get(backbone, GREY))

    def mean(
        self, entries: Sequence[Entry], figure: str, alpha: float
    ) -> tuple[float, float, float]:
        return mean_score(entries, self.calibration, figure, step_of(alpha)).interval


def _badness(value: float, figure: str, alpha: float) -> float:
    if figure == "coverage":
        value = abs(value - (1 - alpha))
    elif figure not in {*LOWER_IS_BETTER, "set_size"}:
        value = -value
    return np.inf if np.isnan(value) else value


def ranking(board: Board, figure: str, alpha: float) -> list[Block]:
    """A mean over fewer data sets is not comparable, so such backbones come last."""
    means = {name: board.mean(own, figure, alpha)[0] for name, own in board.groups.items()}
    order = sorted(
        means, key=lambda name: (-len(board.groups[name]), _badness(means[name], figure, alpha))
    )
    figures, total = list(dict.fromkeys([figure, *_ALWAYS_SHOWN])), len(board.datasets)
    rows: list[list[Live | Cell]] = [
        [
            board.swatch(name, own),
            f"{len(own)} of {total}" + " only" * (len(own) < total),
            *(say.with_interval(*board.mean(own, each, alpha)) for each in figures),
        ]
        for name, own in ((name, board.groups[name]) for name in order)
    ]
    headings = [Cell(FIGURES[each][0], tip=FIGURES[each][1]) for each in figures]
    notes = (
        f"Means over data sets, with 95% intervals. Sets are at α = {alpha:g}. Means over "
        "different data sets cannot be compared. To test two backbones, use Compare."
    )
    seen = [Text(SEEN_NOTE, "warning")] * any(entry.saw_the_data for entry in board.entries)
    table = Table(["Backbone", "Data sets", *headings], rows, "leaderboard")
    return [
        Section("Leaderboard", [table, Text(notes, "note"), *seen]),
        Row([_heat_map(board, order, figure, alpha), _against_size(board, figure, alpha)]),
        *_beside_published(board, figure, alpha),
    ]


def _heat_map(board: Board, order: list[str], figure: str, alpha: float) -> Section:
    rows: list[list[Live | Cell]] = []
    for dataset, entries in board.datasets.items():
        found = {name: board.mean([entry], figure, alpha) for name, entry in entries.items()}
        bad = {name: _badness(own[0], figure, alpha) for name, own in found.items()}
        finite = [own for own in bad.values() if np.isfinite(own)] or [0.0]
        cells = {
            name: Cell(
                say.with_interval(*own).replace(
                    " (", f" {SEEN}" * entries[name].saw_the_data + "\n("
                ),
                max(0.0, (max(finite) - bad[name]) / (max(finite) - min(finite) or 1)),
            )
            for name, own in found.items()
        }
        rows.append([dataset, *(cells.get(name, say.NOTHING) for name in order)])
    table = Table(["", *(board.swatch(name, []) for name in order)], rows, "heat-map")
    key = Text("In each row, a deeper shade is better.", "note")
    return Section(f"{FIGURES[figure][0]}, by data set", [table, key])


def _against_size(board: Board, figure: str, alpha: float) -> Section:
    series, most = list[Series](), max(map(len, board.groups.values()))
    for name, own in board.groups.items():
        size, found = own[0].about.model.get("million_parameters"), board.mean(own, figure, alpha)
        if size and len(own) == most and np.isfinite(found).all():
            value, low, high = np.array([found]).T
            colour = board.colours.get(name, GREY)
            series.append(
                Series(
                    name, np.array([size]), value, colour, "points", low, high, None, len(series)
                )
            )
    if not series:
        return Section("Against model size", [Text("No backbone here has a known size.", "note")])
    sizes, ends = [own.x[0] for own in series], np.ravel([[own.low, own.high] for own in series])
    pad = 0.1 * np.ptp(ends) + 1e-3
    chart = Chart(
        "model-size",
        Axis("Million parameters", min(sizes) / 2, max(sizes) * 2, log=True),
        Axis(FIGURES[figure][0], ends.min() - pad, ends.max() + pad),
        series,
    )
    return Section("Against model size", [chart])


def _beside_published(board: Board, figure: str, alpha: float) -> list[Block]:
    table = published()
    table = table[(table["metric"] == figure) & (table["calibration"] == board.calibration)]
    rows: list[list[Live | Cell]] = []
    for dataset, theirs in table.groupby("dataset", sort=False):
        values = dict(zip(theirs["backbone"], theirs["value"], strict=True))
        ours = {
            e.about.backbone: e
            for own in board.groups.values()
            for e in own
            if e.about.known_as == dataset
        }
        for name in dict.fromkeys([*values, *ours]):
            measured = (
                say.with_interval(*board.mean([ours[name]], figure, alpha))
                if name in ours
                else say.NOTHING
            )
            row: list[Live | Cell] = [
                str(dataset),
                name,
                say.decimal(values.get(name, np.nan), 3),
                measured,
            ]
            rows.insert(0 if ours else len(rows), row)
    note = (
        f"From “{PAPER}”, under its own splits. They are context, not targets: its retina "
        "accuracies, for one, look like averages of each class against the rest."
    )
    headings = ["Data set", "Backbone", "Published, not measured", "Measured here"]
    nothing = Text("The paper gives no such figure under this calibration.", "note")
    blocks: list[Block] = (
        [Table(headings, rows, "published"), Text(note, "note")] if rows else [nothing]
    )
    return [Section(f"Beside the published figures: {FIGURES[figure][0]}", blocks, folded=True)]


def grids(board: Board) -> list[Block]:
    """The paper's figures: set size and coverage against α, for each data set."""
    shown = list(board.datasets.items())[:_MOST_GRIDS]
    left_out = Text(f"The first {_MOST_GRIDS} data sets are shown.", "note")
    return [
        *(
            Section(
                f"{FIGURES[figure][0]} against α",
                [Row([_grid_chart(board, name, own, figure) for name, own in shown], "grid")],
                FIGURES[figure][1],
                folded=figure == "coverage",
            )
            for figure in ("set_size", "coverage")
        ),
        *[left_out] * (len(shown) < len(board.datasets)),
    ]


def _grid_chart(board: Board, dataset: str, entries: dict[str, Entry], figure: str) -> Chart:
    variants = list(board.groups)
    series = [
        Series(
            name,
            ALPHA_GRID,
            own.heads[board.calibration].curves[figure].value,
            board.colours.get(name, GREY),
            variant=variants.index(name),
        )
        for name, own in entries.items()
    ]
    markers = [Marker(ALPHA_GRID, own.y, own.colour) for own in series]
    if figure == "coverage":
        axis = Axis("Coverage", 0.35, 1.01, percent=True)
        series.insert(0, Series("Aim", ALPHA_GRID, 1 - ALPHA_GRID, GREY, "guide"))
    else:
        axis = Axis("Labels", 0, 1.05 * max(1.0, *(own.y.max() for own in series)))
    return Chart(
        f"{figure}-{dataset}", ALPHA_AXIS, axis, series, markers, ALPHA_GRID, title=dataset
    )
