"""A chart as data, which Plotly draws on a page and Matplotlib draws for print."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from uqcore.stats.arrays import Floats, Ints


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    percent: bool = False
    log: bool = False


@dataclass(frozen=True)
class Series:
    name: str
    x: Floats
    y: Floats
    colour: str
    style: str = "line"
    """`line`, `guide` (thin and dashed) or `points`."""
    low: Floats | None = None
    high: Floats | None = None
    counts: Ints | None = None
    """The images behind each point."""
    variant: int = 0
    """Picks a dash and a symbol, so that colour is never the only signal."""


@dataclass(frozen=True)
class Marker:
    """A dot that follows α."""

    x: Floats
    y: Floats
    colour: str
    name: str = ""


@dataclass(frozen=True)
class Chart:
    name: str
    """Also the stem of its file names."""
    x: Axis
    y: Axis
    series: Sequence[Series]
    markers: Sequence[Marker] = ()
    rule: Floats | None = None
    """Where an upright line stands at each step."""
    show_counts: bool = False
    title: str = ""

    def table(self) -> pd.DataFrame:
        parts = [
            pd.DataFrame(
                {
                    "series": series.name,
                    self.x.title: series.x,
                    self.y.title: series.y,
                    "low": series.low,
                    "high": series.high,
                    "images": series.counts,
                }
            ).dropna(axis=1, how="all")
            for series in self.series
        ]
        return pd.concat(parts, ignore_index=True)
