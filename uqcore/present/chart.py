"""A chart as data, which Plotly draws on a page and Matplotlib draws for print."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.conformal.curves import ALPHA_GRID
from uqcore.stats.inference.intervals import Estimate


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

    @classmethod
    def along_alpha(cls, name: str, estimate: Estimate, colour: str, variant: int) -> "Series":
        """A line over the grid of α, with its interval as a band."""
        band = estimate.low, estimate.high
        return cls(name, ALPHA_GRID, estimate.value, colour, "line", *band, variant=variant)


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
        """The numbers behind the chart, a row for each point."""
        parts = []
        for series in self.series:
            columns = {"series": series.name, self.x.title: series.x, self.y.title: series.y}
            extras = {"low": series.low, "high": series.high, "images": series.counts}
            parts.append(pd.DataFrame({**columns, **extras}).dropna(axis=1, how="all"))
        return pd.concat(parts, ignore_index=True)
