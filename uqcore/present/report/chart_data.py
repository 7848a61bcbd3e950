"""The numbers behind a drawing, as CSV."""

import pandas as pd

from uqcore.present.blocks import Bars
from uqcore.present.chart import Chart
from uqcore.study.results.spreadsheet import as_csv


def marked(table: pd.DataFrame, synthetic: bool) -> pd.DataFrame:
    return table.assign(data="synthetic") if synthetic else table


def numbers_file(block: Chart | Bars, synthetic: bool = False) -> bytes:
    """Excel needs the byte-order mark to read α and accents."""
    table = block.table() if isinstance(block, Chart) else _bar_table(block)
    return as_csv(marked(table, synthetic)).encode("utf-8-sig")


def _bar_table(block: Bars) -> pd.DataFrame:
    rows = []
    for bar in block.bars:
        figures = bar.share.value, bar.share.low, bar.share.high, bar.target
        rows.append([bar.label, bar.count, *(steps[0] for steps in figures)])
    return pd.DataFrame(rows, columns=["label", "tested", "coverage", "low", "high", "aim"])
