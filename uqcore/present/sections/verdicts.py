"""How a model did against the reference, as a table's cell and in a sentence."""

from collections.abc import Mapping, Sequence

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Cell, Cells, Live
from uqcore.present.view import View
from uqcore.study.comparison import Contrast, Verdict

_MARKS = {Verdict.BETTER: "▲ ", Verdict.WORSE: "▼ "}
_SHADES = {Verdict.BETTER: 0.4, Verdict.WORSE: -0.4, Verdict.HIGHER: 0.4, Verdict.LOWER: 0.4}


def model_headings(views: Sequence[View]) -> Cells:
    headings: Cells = ["", Cell(views[0].name, colour=views[0].colour)]
    for view in views[1:]:
        headings += [Cell(view.name, colour=view.colour), "… against the first"]
    return headings


def caveat(view: View, contrast: Contrast, step: int) -> str:
    """What Holm's correction did to a verdict, and how many cases would settle an unclear one."""
    remarks = []
    if contrast.lost_to_correction[step]:
        remarks.append("Clear on its own, but not after allowing for all comparisons (Holm).")
    growth = contrast.units_to_resolve[min(step, len(contrast.units_to_resolve) - 1)]
    growth /= contrast.difference.units or np.nan
    if contrast.verdicts[step] == Verdict.UNCLEAR and np.isfinite(growth):
        held_out = view.study.census.held_out_units
        unit = view.info.unit if view.info.cross_validated else f"held-out {view.info.unit}"
        needed = say.counted(int(float(f"{growth * held_out:.2g}")), unit)
        remarks.append(f"About {needed} would tell.")
    return " ".join(remarks)


def verdict_cell(view: View, contrast: Contrast, change: Live, step: int | None = None) -> Cell:
    """The verdict above the `change` in words, along α or at one step."""
    texts = [
        f"{_MARKS.get(verdict, '')}{verdict.capitalize()}\n"
        f"{change if isinstance(change, str) else change[k]}\n"
        f"{caveat(view, contrast, k)}".rstrip()
        for k, verdict in enumerate(contrast.verdicts)
    ]
    shades = np.array([_SHADES.get(verdict, 0.0) for verdict in contrast.verdicts])
    return Cell(texts, shades) if step is None else Cell(texts[step], float(shades[step]))


def outcome(verdicts: Mapping[str, Verdict]) -> str:
    """Such as "better on accuracy, but worse on set size", from each named figure's verdict."""
    parts = []
    for verdict in (Verdict.BETTER, Verdict.WORSE):
        if names := [name for name in verdicts if verdicts[name] == verdict]:
            parts.append(f"{verdict} on {say.join_names(names, 4)}")
    same = all(verdict == Verdict.SAME for verdict in verdicts.values())
    unclear = "no difference" if same else "neither is clearly better on these cases"
    return ", but ".join(parts) or unclear
