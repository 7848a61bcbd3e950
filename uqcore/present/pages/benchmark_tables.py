"""A benchmark's results as tables for files and the terminal."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from uqcore.pipeline.benchmark.grids import Grid
from uqcore.present import wording as say
from uqcore.present.pages.leaderboard import auprc_note
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.store.cache import Cache, StudyFile
from uqcore.study.benchmark.published import PAPER, published
from uqcore.study.benchmark.samples import sample_mark
from uqcore.study.benchmark.scores import Entry, by_backbone, current, entry_of, mean_score, step_of
from uqcore.study.comparison import SET_FIGURES

KEYS = ["dataset", "backbone", "calibration", "source"]
PUBLISHED = "published, not measured"
_NOTE = (
    f"Brackets hold 95% bootstrap intervals. Coverage and set size are at α = {DEFAULT_ALPHA}. "
    f"Published rows are from “{PAPER}”, under its own splits."
)


def grid_files(cache: Cache, grid: Grid) -> list[StudyFile]:
    return current([file for row in grid.rows for file in cache.readable(grid.dataset(row))[0]])


def table_note(cache: Cache, grid: Grid) -> str:
    """The note under a grid's tables."""
    files = grid_files(cache, grid) if "auprc" in grid.figures else []
    entries = [entry_of(cache, file, grid.methods[0]) for file in files]
    return f"{_NOTE} {auprc_note(entries)}".strip()


def _source(entries: list[Entry]) -> str:
    samples = [mark for entry in entries if (mark := sample_mark(entry.info))]
    marks = {
        samples[0] if samples and len(entries) == 1 else "includes samples": bool(samples),
        "synthetic data": any(own.info.synthetic for own in entries),
        "pre-trained on the test data": any(own.saw_the_data for own in entries),
    }
    return ", ".join(["measured", *filter(marks.get, marks)])


def _groups(
    grid: Grid, entries: list[Entry], calibration: str
) -> Iterator[tuple[str, list[Entry]]]:
    for entry in entries:
        if calibration in entry.heads:
            yield entry.info.dataset.removeprefix(f"{grid.name}/"), [entry]
    for own in by_backbone(entries, calibration).values():
        yield f"mean of {len(own)} of {len(grid.rows)} sets", own


def results(cache: Cache, grid: Grid) -> pd.DataFrame:
    """One row for each figure. Published ones come with each data set that we measured."""
    rows, files, step = [], grid_files(cache, grid), step_of(DEFAULT_ALPHA)
    for method in grid.methods:
        entries = [entry_of(cache, file, method) for file in files]
        figures = [f for f in grid.figures if f in SET_FIGURES or method == grid.methods[0]]
        for head in grid.calibrations:
            for dataset, own in _groups(grid, entries, head):
                for figure in figures:
                    name = f"{figure}_{method}" if figure in SET_FIGURES else figure
                    found = mean_score(own, head, figure, step).interval
                    keys = [dataset, own[0].info.backbone, head, _source(own)]
                    positive = own[0].positive if figure == "auprc" and len(own) == 1 else None
                    rows.append([*keys, name, *found, positive])
    ours = pd.DataFrame(rows, columns=[*KEYS, "metric", "value", "low", "high", "positive"])
    names = pd.DataFrame(
        [(file.info.known_as, file.dataset.removeprefix(f"{grid.name}/")) for file in files],
        columns=["known_as", "dataset"],
    ).drop_duplicates()
    theirs = names.merge(published().rename(columns={"dataset": "known_as"}), on="known_as")
    theirs = theirs[
        theirs["metric"].isin(grid.figures) & theirs["calibration"].isin(grid.calibrations)
    ]
    table = pd.concat(
        [ours, theirs.assign(source=PUBLISHED).filter(ours.columns)], ignore_index=True
    )
    order = [pd.factorize(table[key])[0] for key in ("backbone", "dataset")]
    is_mean = ~table["dataset"].isin([row.name for row in grid.rows])
    return table.iloc[np.lexsort(np.array([*order, is_mean]))].reset_index(drop=True)


def wide(table: pd.DataFrame) -> pd.DataFrame:
    """A column for each figure, with its interval."""
    numbers = table[["value", "low", "high"]].to_numpy()
    texts = [
        say.decimal(v, 3) if np.isnan(a) else say.with_interval(v, a, b) for v, a, b in numbers
    ]
    cells = table.assign(text=texts).pivot_table("text", KEYS, "metric", "first", sort=False)
    in_order = cells.reindex(pd.MultiIndex.from_frame(table[KEYS].drop_duplicates()))
    return in_order.fillna(say.NOTHING).reset_index().rename_axis(columns=None)
