"""The uncertainty paper's tables 1 to 6, under our names and as fractions. Not measured here."""

from functools import cache
from pathlib import Path

import pandas as pd

PAPER = "Uncertainty of Vision Medical Foundation Models"


@cache
def published() -> pd.DataFrame:
    table = pd.read_csv(Path(__file__).with_name("published-results.csv"))
    half = table.pop("ci95_half_width")
    return table.assign(low=table["value"] - half, high=table["value"] + half)
