"""`uqcore.Study`: a stored study, with its results as data, as charts and in a notebook."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Self

import pandas as pd

from uqcore import study as core
from uqcore.api.heat_map import case_heat_map
from uqcore.pipeline.audit_ahead import audit_on
from uqcore.pipeline.options import checks_types
from uqcore.pipeline.prediction.heat_map import HeatMap
from uqcore.pipeline.reporter import Terminal
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.study import SetOptions
from uqcore.study.audit.auditing import audit
from uqcore.study.audit.results import AuditRow, audit_rows, checks_not_run
from uqcore.study.audit.review import review_table
from uqcore.study.decision.options import DecisionOptions
from uqcore.study.decision.results import DecisionRow, decision_row
from uqcore.study.results.export import export_table
from uqcore.study.results.records import ReportRow
from uqcore.study.results.report import report_row

if TYPE_CHECKING:
    from plotly.graph_objects import Figure


class Study(core.Study):
    """One data set under one backbone. The default calibration is always the recommended one."""

    @classmethod
    def of(cls, loaded: core.Study) -> Self:
        """The same study, without reading its file again."""
        return cls(loaded.cache, loaded.file, loaded.stored)

    @checks_types
    def report(
        self,
        calibration: str | None = None,
        method: str = "lac",
        alpha: float = DEFAULT_ALPHA,
        *,
        per_class: bool = False,
        must_not_miss: Mapping[str, float] | None = None,
        calibrate_by: str | None = None,
        confidence: float | None = None,
        halvings: int | None = None,
        by: str | None = None,
        max_review: float | None = None,
        positive: str | None = None,
    ) -> ReportRow:
        """One object of `uqcore report --json`."""
        options = SetOptions.of(
            method, per_class, must_not_miss, calibrate_by, positive, confidence=confidence
        )
        return report_row(self, self.sets(calibration, options), alpha, halvings, by, max_review)

    @checks_types
    def decide(
        self,
        positive: str | int | Sequence[str | int],
        sensitivity: float | None = None,
        specificity: float | None = None,
        *,
        confidence: float | None = None,
        prevalence: float | None = None,
        calibration: str | None = None,
        by: str | None = None,
    ) -> DecisionRow:
        """The object of `uqcore decide --json`. With no aim given, it is 90% sensitivity.

        `positive` names classes, a grade and above as in "Mild+", or one finding. A number is
        read as a name, never as a position.
        """
        names = [positive] if isinstance(positive, str | int) else positive
        options = DecisionOptions.of(
            list(map(str, names)), sensitivity, specificity, confidence, prevalence
        )
        return decision_row(self, calibration, options, by)

    @checks_types
    def audit(self, *, device: str = "auto") -> list[AuditRow]:
        """The list of `uqcore audit --json`: the faults of the data, the worst first.

        Checks that could not run give a warning. The first call can take a minute or two.
        """
        found = audit_on(self, device, Terminal())
        if not_run := checks_not_run(self, found):
            warnings.warn("\n".join(not_run), stacklevel=2)
        return audit_rows(self, found)

    def review_list(self) -> pd.DataFrame:
        """The table of `uqcore audit --review`: doubtful labels, most of which will prove right."""
        return review_table(self, audit(self)).reset_index(drop=True)

    @checks_types
    def export(
        self,
        calibration: str | None = None,
        method: str = "lac",
        *,
        per_class: bool = False,
        must_not_miss: Mapping[str, float] | None = None,
        calibrate_by: str | None = None,
        confidence: float | None = None,
        columns: bool | str | Sequence[str] = False,
        tune: bool = False,
    ) -> pd.DataFrame:
        """The table of `uqcore export`: one row for each case.

        `columns` adds all the columns of the data set's table, or those named. `tune` adds the
        tune cases' probabilities.
        """
        options = SetOptions.of(
            method, per_class, must_not_miss, calibrate_by, confidence=confidence
        )
        return export_table(self.stored, self.sets(calibration, options), columns, tune)

    @checks_types
    def charts(
        self,
        calibration: str | None = None,
        method: str = "lac",
        *,
        per_class: bool = False,
        must_not_miss: Mapping[str, float] | None = None,
        calibrate_by: str | None = None,
        confidence: float | None = None,
    ) -> dict[str, "Figure"]:
        """Plotly figures of `coverage` and `set_size` against α, and of `reliability`."""
        from uqcore.present.notebook import main_charts  # Keeps `import uqcore` quick.

        options = SetOptions.of(
            method, per_class, must_not_miss, calibrate_by, confidence=confidence
        )
        return main_charts(self, calibration, options)

    @checks_types
    def heat_map(
        self,
        case: str,
        label: str | int | None = None,
        *,
        calibration: str | None = None,
        device: str = "auto",
    ) -> HeatMap:
        """What moved a label's score in a stored case. `case` is its `image` in the export."""
        return case_heat_map(self, case, label, calibration, device)

    def _repr_html_(self) -> str:
        from uqcore.present.notebook import summary_html

        return summary_html(self)


@checks_types
def open_study(
    name: str, backbone: str | None = None, *, cache: str | os.PathLike[str] | None = None
) -> Study:
    """A stored study. With no backbone, the data set's recommended one."""
    return Study.of(core.open_study(name, backbone, cache=cache))
