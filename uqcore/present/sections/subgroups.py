"""Coverage and set size for each value of a column."""

from uqcore.present import wording as say
from uqcore.present.blocks import Bars, Block, Cell, Live, Row, Section, Table, Text
from uqcore.present.sections.class_coverage import coverage_bar
from uqcore.present.view import View

_COVERAGE_FLAGS = {-1: "lower than the rest", 0: "", 1: "higher than the rest"}
_SIZE_FLAGS = {-1: " ▼ smaller than the rest", 0: "", 1: " ▲ larger than the rest"}


def subgroup_section(view: View) -> list[Block]:
    if not (column := view.by or view.set_options.calibrate_by):
        return []
    names, found = view.study.breakdown(view.sets, column, view.alphas)
    bars, size, terms = [], found.set_size, view.info.task.terms
    rows: list[list[Live | Cell]] = []
    for k, name in enumerate(names):
        flags = [_COVERAGE_FLAGS[gap] for gap in found.coverage_gap[k].tolist()]
        bars.append(
            coverage_bar(view, name, int(found.units[k]), found.coverage, k, flags, 1 - view.alphas)
        )
        texts = [
            say.with_interval(size.value[k, step], size.low[k, step], size.high[k, step], 2)
            + _SIZE_FLAGS[gap]
            for step, gap in enumerate(found.size_gap[k].tolist())
        ]
        rows.append([name, Cell(texts, 0.4 * abs(found.size_gap[k]))])
    note = (
        "A gap is flagged only when it is more than chance, allowing for the number of subgroups."
    )
    if column == view.set_options.calibrate_by:
        note += " Each subgroup has its own threshold here, so gaps in set size are not tested."
    parts = [
        Section(terms.coverage, [Bars(bars, view.colour, "subgroups")]),
        Section(terms.set_size, [Table(["", "Mean (95% interval)"], rows, "subgroup-sizes")]),
    ]
    tip = "Fisher's exact test for coverage and a t-test for set size, with Holm's correction."
    return [Section(f"By {column}", [Row(parts), Text(note, "note")], tip)]
