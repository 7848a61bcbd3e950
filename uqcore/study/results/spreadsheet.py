"""Tables as CSV that a spreadsheet opens without running any of it."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def as_csv(table: pd.DataFrame) -> str:
    """Text that would start a formula gets a leading apostrophe. Numbers keep every digit."""
    safe = table.copy()
    for place, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):
            safe.isetitem(place, table.iloc[:, place].astype(object).map(_as_text).to_numpy())
    safe.columns = table.columns.map(_as_text)
    # The writer quotes a cell only for the line ends that it uses itself, so use both.
    return safe.to_csv(index=False, lineterminator="\r\n")
