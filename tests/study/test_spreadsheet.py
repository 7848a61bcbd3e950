import csv
import io

import numpy as np
import pandas as pd
import pytest

from uqcore.study.results.spreadsheet import as_csv


def cells(table):
    return list(csv.reader(io.StringIO(as_csv(table), newline="")))


@pytest.mark.parametrize("kind", [object, "string", "category"])
@pytest.mark.parametrize("start", "=+-@\t\r")
def test_text_that_would_start_a_formula_gets_an_apostrophe(start, kind):
    table = pd.DataFrame({f"{start}h": pd.Series([f"{start}1", 'a,"b"\r=c', None], dtype=kind)})
    assert cells(table) == [[f"'{start}h"], [f"'{start}1"], ['a,"b"\r=c'], [""]]
    assert table.iloc[0, 0] == f"{start}1"


def test_numbers_keep_their_sign_and_every_digit():
    values = [*np.random.default_rng(0).normal(size=50), -1e-300, 0.1 + 0.2]
    table = pd.DataFrame({"plain": values, "mixed": pd.Series(values, dtype=object)})
    assert [list(map(float, row)) for row in cells(table)[1:]] == [[v, v] for v in values]
