"""Backbones across data sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uqcore.errors import listing
from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Live, Row, Section, Table, Text
from uqcore.present.chart import Axis, Chart, Marker, Series
from uqcore.present.colours import GREY, backbone_colours
from uqcore.present.pages.compare import FIGURES
from uqcore.present.sections.coverage import ALPHA_AXIS
from uqcore.stats.conformal.curves import ALPHA_GRID
from uqcore.store.cache import Cache, StudyFile
from uqcore.store.records import StudyInfo
from uqcore.study.benchmark.published import PAPER, published
from uqcore.study.benchmark.samples import repeated_samples, sample_mark
from uqcore.study.benchmark.scores import Entry, by_backbone, entry_of, mean_score, step_of
from uqcore.study.comparison import lower_is_better

SEEN = "†"
SEEN_NOTE = f"{SEEN} This backbone was pre-trained on the test data, so its figures may flatter it."
_ALWAYS_SHOWN = ("mcc", "auroc", "ece", "set_size")
_MAX_GRIDS = 12


def dataset_label(info: StudyInfo) -> str:
    """A data set's name, and how much of it was used if that is not all."""
    mark = sample_mark(info)
    return f"{info.dataset} ({mark})" if mark else info.dataset


def marked_if_seen(text: str, entries: Sequence[Entry]) -> str:
    """The text, with a dagger if any of the backbones was pre-trained on its test data."""
    return f"{text} {SEEN}" if any(entry.saw_the_data for entry in entries) else text


def auprc_note(entries: Sequence[Entry]) -> str:
    """Names the class of each two-class data set's AUPRC. Empty where there is none."""
    named = {f"{entry.positive} in {entry.info.dataset}" for entry in entries if entry.positive}
    return f"With two classes, AUPRC is that of {'; '.join(sorted(named))}." if named else ""


@dataclass(frozen=True)
class Board:
    """The studies that the Benchmark page ranks, under one calibration and one method."""

    cache: Cache
    files: tuple[StudyFile, ...]
    calibration: str
    method: str
    planned_sets: int = 0
    """How many data sets the paper's grid has. Zero for any other studies."""

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry_of(self.cache, file, self.method) for file in self.files]

    @cached_property
    def counted(self) -> list[Entry]:
        """The entries that means and claims rest on: a sample never counts beside its whole."""
        repeated = repeated_samples([entry.info for entry in self.entries])
        return [entry for entry in self.entries if entry.info.dataset not in repeated]

    @cached_property
    def groups(self) -> dict[str, list[Entry]]:
        return by_backbone(self.counted, self.calibration)

    @cached_property
    def backbones(self) -> list[str]:
        return list(by_backbone(self.entries, self.calibration))

    @cached_property
    def colours(self) -> dict[str, str]:
        return backbone_colours(self.cache)

    @cached_property
    def datasets(self) -> dict[str, dict[str, Entry]]:
        """Every entry, by its data set's label and its backbone."""
        table: dict[str, dict[str, Entry]] = {}
        for entry in self.entries:
            if self.calibration in entry.heads:
                table.setdefault(dataset_label(entry.info), {})[entry.info.backbone] = entry
        return table

    def swatch(self, backbone: str, entries: Sequence[Entry]) -> Cell:
        return Cell(marked_if_seen(backbone, entries), colour=self.colours.get(backbone, GREY))

    def mean(
        self, entries: Sequence[Entry], figure: str, alpha: float
    ) -> tuple[float, float, float]:
        return mean_score(entries, self.calibration, figure, step_of(alpha)).interval


def _badness(value: float, figure: str, alpha: float) -> float:
    if figure == "coverage":
        value = abs(value - (1 - alpha))
    elif not lower_is_better(figure):
        value = -value
    return np.inf if np.isnan(value) else value


def ranking(board: Board, figure: str, alpha: float) -> list[Block]:
    """A mean over fewer data sets is not comparable, so such backbones come last."""
    means = {name: board.mean(own, figure, alpha)[0] for name, own in board.groups.items()}
    order = sorted(
        means, key=lambda name: (-len(board.groups[name]), _badness(means[name], figure, alpha))
    )
    figures = list(dict.fromkeys([figure, *_ALWAYS_SHOWN]))
    measured = len({entry.info.dataset for group in board.groups.values() for entry in group})
    rows: list[list[Live | Cell]] = [
        [
            board.swatch(name, own),
            _sets_covered(len(own), measured, board.planned_sets),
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
    columns = list(dict.fromkeys([*order, *board.backbones]))
    return [
        Section(
            "Leaderboard", [table, *_caveats(board, measured, figure), Text(notes, "note"), *seen]
        ),
        Row([_heat_map(board, columns, figure, alpha), _against_size(board, figure, alpha)]),
        _beside_published(board, figure, alpha),
    ]


def _sets_covered(count: int, measured: int, planned: int) -> str:
    """How many data sets a mean covers, out of the same total as in the command's tables."""
    if count < measured:
        return f"{count} of {max(planned, measured)} only"
    return f"{count} of {planned}" if planned >= count else str(count)


def _caveats(board: Board, measured: int, figure: str) -> list[Block]:
    """What the means are of, where it is not what a reader would assume."""
    lines = []
    if figure == "auprc" and (note := auprc_note(board.entries)):
        lines.append(note)
    if measured < board.planned_sets:
        lines.append(
            f"This covers {measured} of the paper's {board.planned_sets} data sets, so the means "
            "are not the paper's."
        )
    counted = {entry.info.dataset for entry in board.counted}
    samples = {e.info.dataset: e.info for e in board.entries if sample_mark(e.info)}
    if included := [dataset_label(info) for name, info in samples.items() if name in counted]:
        lines.append(f"The means include {listing(included)}.")
    if apart := [dataset_label(info) for name, info in samples.items() if name not in counted]:
        lines.append(f"Left out of the means, as the full study is here: {listing(apart)}.")
    return [Text(" ".join(lines), name="caveats")] if lines else []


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
    """The backbones of known size, on the data sets of the one that has the most."""
    sizes = {
        name: model.million_parameters if (model := entries[0].info.model) else None
        for name, entries in board.groups.items()
    }
    datasets = {
        name: {entry.info.dataset for entry in entries}
        for name, entries in board.groups.items()
        if sizes[name]
    }
    widest = max(datasets.values(), key=len, default=set[str]())
    series, left_out = list[Series](), list[str]()
    for name, entries in board.groups.items():
        mean = board.mean(entries, figure, alpha)
        if not sizes[name]:
            reason = "size not known" if sizes[name] is None else "no parameters"
        elif datasets[name] != widest:
            reason = "not run on the same data sets"
        elif not np.isfinite(mean).all():
            reason = f"no {FIGURES[figure][0]}"
        else:
            size, value, low, high = np.array([[sizes[name], *mean]]).T
            colour = board.colours.get(name, GREY)
            series.append(Series(name, size, value, colour, "points", low, high, None, len(series)))
            continue
        left_out.append(f"{name} ({reason})")
    notes = [f"Means over {listing(sorted(widest))}."] if series else []
    notes += [f"Not drawn: {', '.join(left_out)}."] if left_out else []
    charts = [_size_chart(series, figure)] if series else []
    return Section("Against model size", [*charts, Text(" ".join(notes), "note", "size-note")])


def _size_chart(series: Sequence[Series], figure: str) -> Chart:
    sizes, ends = [own.x[0] for own in series], np.ravel([[own.low, own.high] for own in series])
    pad = 0.1 * np.ptp(ends) + 1e-3
    return Chart(
        "model-size",
        Axis("Million parameters", min(sizes) / 2, max(sizes) * 2, log=True),
        Axis(FIGURES[figure][0], ends.min() - pad, ends.max() + pad),
        series,
    )


def _beside_published(board: Board, figure: str, alpha: float) -> Section:
    """Rows for each study of a data set in the paper, samples last, and then the paper's others."""
    table = published()
    table = table[(table["metric"] == figure) & (table["calibration"] == board.calibration)]
    paper = {
        str(dataset): dict(zip(rows["backbone"], rows["value"], strict=True))
        for dataset, rows in table.groupby("dataset", sort=False)
    }
    abouts = {label: next(iter(row.values())).info for label, row in board.datasets.items()}
    studied = [label for label, info in abouts.items() if info.known_as in paper]
    studied.sort(key=lambda label: bool(sample_mark(abouts[label])))
    parts = [(label, paper[abouts[label].known_as], board.datasets[label]) for label in studied]
    known = {info.known_as for info in abouts.values()}
    parts += [(dataset, values, {}) for dataset, values in paper.items() if dataset not in known]
    rows: list[list[Live | Cell]] = []
    for label, values, entries in parts:
        for name in dict.fromkeys([*entries, *values]):
            ours = [entries[name]] if name in entries else []
            measured = say.with_interval(*board.mean(ours, figure, alpha)) if ours else say.NOTHING
            theirs = say.decimal(values.get(name, np.nan), 3)
            rows.append([label, marked_if_seen(name, ours), theirs, measured])
    note = (
        f"From “{PAPER}”, under its own splits. They are context, not targets: its retina "
        "accuracies, for one, look like averages of each class against the rest."
    )
    headings = ["Data set", "Backbone", "Published, not measured", "Measured here"]
    nothing = Text("The paper gives no such figure under this calibration.", "note")
    blocks: list[Block] = (
        [Table(headings, rows, "published"), Text(note, "note")] if rows else [nothing]
    )
    return Section(f"Beside the published figures: {FIGURES[figure][0]}", blocks, folded=True)


def grids(board: Board) -> list[Block]:
    """The paper's figures: set size and coverage against α, for each data set."""
    shown = list(board.datasets.items())[:_MAX_GRIDS]
    left_out = Text(f"The first {_MAX_GRIDS} data sets are shown.", "note")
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
    series = [
        Series(
            name,
            ALPHA_GRID,
            own.heads[board.calibration].curves[figure].value,
            board.colours.get(name, GREY),
            variant=board.backbones.index(name),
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
