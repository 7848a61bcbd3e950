"""Blocks as the JSON that the live panel draws."""

import base64
import json
import math
from collections.abc import Sequence
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from uqcore.present.blocks import Answer, Block, Cell
from uqcore.present.chart import Chart
from uqcore.present.plotly_figure import plotly_figure
from uqcore.stats.arrays import DECIMALS
from uqcore.study.results.spreadsheet import as_csv

_DRAWN_DECIMALS = 4


def payload(blocks: Sequence[Block]) -> str:
    return json.dumps(_jsonable(blocks), ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def joined(*payloads: str) -> str:
    """Several payloads as one."""
    return f"[{','.join(each[1:-1] for each in payloads if each != '[]')}]"


def _jsonable(value: Any, decimals: int = _DRAWN_DECIMALS) -> Any:
    if isinstance(value, str) or value is None:
        return value
    if isinstance(value, Chart):
        return _chart(value)
    if is_dataclass(value):
        # p-values are compared with α, so they keep every digit.
        digits = DECIMALS if isinstance(value, Answer) else decimals
        members = {
            field.name: _jsonable(getattr(value, field.name), digits) for field in fields(value)
        }
        if isinstance(value, Cell):  # There may be a thousand, mostly bare.
            members = {name: each for name, each in members.items() if each or name == "text"}
        return {"kind": type(value).__name__, **members}
    if isinstance(value, dict):
        return {key: _jsonable(each, decimals) for key, each in value.items()}
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind == "f":
        numbers = value.astype(float).round(decimals).astype(object)
        numbers[~np.isfinite(value)] = None
        return numbers.tolist()
    if isinstance(value, np.ndarray | np.generic):
        return _jsonable(value.tolist(), decimals)
    if isinstance(value, bytes):
        return "data:image/jpeg;base64," + base64.b64encode(value).decode()
    if isinstance(value, list | tuple):
        return [_jsonable(each, decimals) for each in value]
    if isinstance(value, float):
        return round(value, decimals) if math.isfinite(value) else None
    return value


def _chart(chart: Chart) -> dict[str, object]:
    key = [
        {"name": line.name, "colour": line.colour, "style": line.style, "variant": line.variant}
        for line in chart.series
    ]
    parts = {"figure": plotly_figure(chart), "markers": chart.markers, "rule": chart.rule}
    return {
        "kind": "Chart",
        "name": chart.name,
        "title": chart.title,
        "key": key,
        "csv": as_csv(chart.table().round(6)),
        **_jsonable(parts),
    }
