"""A report as files: the HTML page, the figures and the comparison table."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

import pandas as pd

from uqcore.present import wording as say
from uqcore.present.blocks import Bars, Block, Row, Section
from uqcore.present.chart import Chart
from uqcore.present.pages.explore import findings, in_depth
from uqcore.present.report.chart_data import marked, numbers_file
from uqcore.present.report.content import Report
from uqcore.present.report.drawing import draw
from uqcore.present.report.html import as_html
from uqcore.present.report.tables import as_latex, as_markdown
from uqcore.stats.metrics.classification import METRICS
from uqcore.study import SetOptions
from uqcore.study.results.spreadsheet import as_csv

_LONGEST_STEM = 150
_FIGURE_NAMES = {"coverage": "Coverage", "set_size": "Mean set size"} | {
    name: metric.label for name, metric in METRICS.items()
}


def html_file(report: Report) -> bytes:
    return as_html(report.title, report.blocks(), report.alpha, report.synthetic).encode()


def figure_files(report: Report) -> Iterator[tuple[str, bytes]]:
    """Each chart's SVG, PDF and numbers, with their file names."""
    parts = [
        (f"{view.study.backbone}-{view.calibration}", findings(view) + in_depth(view))
        for view in report.views
    ]
    taken: set[str] = set()
    for prefix, blocks in (*parts, ("comparison", report.comparison), ("", report.at_new_hospital)):
        for block in _drawable(blocks):
            stem = _free_stem(f"{prefix}-{block.name or 'bars'}", taken)
            own = block.title if isinstance(block, Chart) else ""
            title = ": ".join(filter(None, ["Synthetic data" * report.synthetic, own]))
            yield f"{stem}.svg", draw(block, "svg", title)
            yield f"{stem}.pdf", draw(block, "pdf", title)
            yield f"{stem}.csv", numbers_file(block, report.synthetic)


def table_file(report: Report, suffix: str) -> bytes:
    """CSV keeps every digit. `.tex` and `.md` are laid out to be read."""
    table, first = marked(report.table(), report.synthetic), report.views[0]
    if suffix == ".csv":
        return as_csv(table).encode()
    for column, prefix in (("value", ""), ("difference", "difference_")):
        ends = table.pop(f"{prefix}low"), table.pop(f"{prefix}high")
        table[column] = list(map(say.with_interval, table[column], *ends))
    table["figure"] = table["figure"].replace(_FIGURE_NAMES)
    by_figure = table.iloc[pd.factorize(table["figure"])[0].argsort(kind="stable")]
    readable = by_figure[["figure", *table.columns.drop("figure")]].rename(columns=str.capitalize)
    note = (
        f"{first.info.dataset}, {first.set_options.method} sets at alpha = {report.alpha:g}"
        f"{_guarantee(first.set_options)}. In "
        f"brackets: 95% intervals. Differences are from {first.name}."
    )
    return (as_latex if suffix == ".tex" else as_markdown)(readable, note).encode()


def _guarantee(set_options: SetOptions) -> str:
    parts = ["per class"] * set_options.per_class
    parts += [f"{label} at {level:g}" for label, level in set_options.must_not_miss]
    parts += [f"calibrated by {set_options.calibrate_by}"] * bool(set_options.calibrate_by)
    return "".join(f", {part}" for part in parts)


def _drawable(blocks: Sequence[Block]) -> Iterator[Chart | Bars]:
    for block in blocks:
        if isinstance(block, Section | Row):
            yield from _drawable(block.blocks)
        elif isinstance(block, Chart | Bars):
            yield block


def _free_stem(wish: str, taken: set[str]) -> str:
    safe = re.sub(r"[^a-z0-9]+", "-", wish.lower()).strip("-")[-_LONGEST_STEM:]
    stems = (safe + f"-{number}" * (number > 1) for number in count(1))
    taken.add(stem := next(stem for stem in stems if stem not in taken))
    return stem
