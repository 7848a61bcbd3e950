"""What the report says, as the blocks that the pages draw."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from itertools import chain

from uqcore.present import wording as say
from uqcore.present.audit.sections import verdict_blocks
from uqcore.present.audit.verdict import Verdict, verdict_of
from uqcore.present.blocks import Block, Flow, Section, Table, Text
from uqcore.present.decide.compared import compared_decisions
from uqcore.present.decide.elsewhere import decision_elsewhere
from uqcore.present.decide.paper import (
    decision_flags,
    decision_section,
    decision_tables,
    tables_across,
)
from uqcore.present.pages.compare import comparison
from uqcore.present.pages.explore import further_results, main_results, sample_section
from uqcore.present.pages.new_hospital import new_hospital
from uqcore.present.report.audit import audit_section
from uqcore.present.report.cohort import Cohort
from uqcore.present.report.flow import flow_diagram, flow_table, flow_title
from uqcore.present.report.methods import methods
from uqcore.present.report.privacy import notice_texts
from uqcore.present.report.provenance import command_blocks, data_in_words, versions_table
from uqcore.present.report.tables.paper_table import PaperTable
from uqcore.present.sections.baseline_warning import pixels_warning_for
from uqcore.present.sections.reliability import metric_rows
from uqcore.present.view import View
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.stats.metrics.classification import METRICS
from uqcore.study.audit.auditing import audit
from uqcore.study.external.shift import home_file, is_validation

_HOLDS_IMAGES = "This file may hold images of cases, and their file names. Share it with care."
_WHICH_CACHE = "Add --cache DIR where the studies are not in the default cache."


@dataclass(frozen=True)
class Report:
    """The contents of a report on some models of one data set."""

    views: Sequence[View]
    """With the same options for sets and at one α. The first is the reference."""
    images: bool = False
    faults: Sequence[str] = ()
    """What is wrong with the studies that were left out."""

    @property
    def alpha(self) -> float:
        return float(self.views[0].alphas[0])

    @property
    def synthetic(self) -> bool:
        return any(view.info.synthetic for view in self.views)

    @property
    def has_images(self) -> bool:
        return self.images and any(view.info.has_pictures for view in self.views)

    @property
    def title(self) -> str:
        title = f"Uncertainty report: {self.views[0].info.dataset}"
        return f"{title} (synthetic)" if self.synthetic else title

    @cached_property
    def verdict(self) -> Verdict:
        """On the reference's study, whatever head and α the report shows."""
        study = self.views[0].study
        return verdict_of(study, audit(study))

    @cached_property
    def compared(self) -> list[View]:
        """The models that have the reference's cases. With no other, the reference's own heads."""
        first = self.views[0]
        alike = [view for view in self.views if self._is_alike(view)]
        heads = (name for name in first.study.calibrations if name != first.calibration)
        return alike if alike[1:] else [first, *(replace(first, calibration=h) for h in heads)]

    @cached_property
    def comparison(self) -> list[Block]:
        return comparison(self.compared) if self.compared[1:] else []

    @cached_property
    def decisions(self) -> list[Section]:
        """One for each view, if a decision is asked for."""
        return [decision_section(view) for view in self.views if view.decision_options]

    @cached_property
    def _decisions_compared(self) -> list[Block]:
        return compared_decisions(self.compared) if self.compared[1:] else []

    @cached_property
    def _decision_elsewhere(self) -> list[Block]:
        first = self.views[0]
        if not is_validation(first.info):
            return []
        return decision_elsewhere(first, home_file(first.study))

    def blocks(self) -> list[Block]:
        texts = (block for block in self.comparison if isinstance(block, Text))
        verdicts = [replace(text, name="") for text in texts if text.name == "verdict"]
        first, warnings = self.views[0], self.warnings()
        blocks: list[Block] = [
            *verdict_blocks(self.verdict),
            Text(self._scope_of_verdict(), "note"),
            Text(say.RESEARCH_ONLY, "note"),
            Text(say.SYNTHETIC if self.synthetic else "", "warning", "synthetic"),
            Text(_HOLDS_IMAGES if self.images else "", "warning"),
            audit_section(first, self.verdict, warnings, images=self.images),
            Section("Warnings", [Text(warning, "warning") for warning in warnings]),
            Section("Which model does better", verdicts),
            *self.at_new_hospital,
            Section("Data", self._data()),
            Section("Methods", methods(self.views, ids=self.images)),
            *self.decisions,
            *(Section(f"Results: {view.name}", self._results(view)) for view in self.views),
            Section("Comparison", [*self.comparison, *self._decisions_compared]),
            Section("Versions", [versions_table(self._one_for_each_study())]),
            Section("To reproduce this report", self._commands()),
        ]
        return [block for block in blocks if not isinstance(block, Section) or block.blocks]

    def tables(self) -> list[PaperTable]:
        """The tables for a paper, but for the comparison. The cases are the reference's."""
        cohort = Cohort(self.views[0].study)
        tables = [PaperTable.of(cohort.table(), cohort.title, cohort.note()), flow_table(self.flow)]
        tables += chain(*map(decision_tables, self.views, self.decisions))
        across = [*self._decision_elsewhere, *self._decisions_compared]
        return tables + tables_across(self.views[0], across)

    @cached_property
    def flow(self) -> Flow:
        return flow_diagram(self.views[0].study.stored, ids=self.images)

    def command(self) -> str:
        """The command that writes this report again."""
        first, words = self.views[0], []
        set_options, name = first.set_options, first.info.dataset
        for view in self.views:
            words += ["--model", f"{view.study.backbone}:{view.calibration}"]
        words += ["--method", set_options.method, "--alpha", repr(self.alpha)]
        words += ["--per-class"] if set_options.per_class else []
        for label, level in set_options.must_not_miss:
            words += ["--must-not-miss", f"{label}={level!r}"]
        words += ["--calibrate-by", set_options.calibrate_by] if set_options.calibrate_by else []
        words += ["--confidence", repr(set_options.confidence)] if set_options.confidence else []
        words += decision_flags(first)
        words += ["--by", first.by] if first.by else []
        words += ["--images"] if self.images else []
        words += ["--html", "report.html"]
        words = [*words, "--", name] if name.startswith("-") else [name, *words]
        return shlex.join(["uqcore", "report", *words])

    def _scope_of_verdict(self) -> str:
        study = self.views[0].study
        model = say.model_name(study.backbone, study.recommended)
        return f"The verdict is on {model}, with plain sets at α = {DEFAULT_ALPHA:g}."

    def _is_alike(self, view: View) -> bool:
        return view.info.fingerprint == self.views[0].info.fingerprint

    def _one_for_each_study(self) -> list[View]:
        return list({view.study.backbone: view for view in self.views}.values())

    def warnings(self) -> list[str]:
        lines = [*self.faults, *pixels_warning_for(self.views[0].study)]
        lines += self.views[0].set_options.caveats(self.views[0].info)
        studies = self._one_for_each_study()
        by_backbone = {
            view.study.backbone: notice_texts(view.study, "warning", file_names=self.images)
            for view in studies
        }
        for warning in dict.fromkeys(chain(*by_backbone.values())):
            names = [backbone for backbone, warnings in by_backbone.items() if warning in warnings]
            everywhere = len(names) == len(studies)
            lines.append(warning if everywhere else f"{', '.join(names)}: {warning}")
        return lines + [
            f"{view.study.backbone} was run on other cases or roles than "
            f"{self.views[0].study.backbone}, so it is reported but not compared."
            for view in studies
            if not self._is_alike(view)
        ]

    @cached_property
    def at_new_hospital(self) -> list[Block]:
        first = self.views[0]
        if not is_validation(first.info):
            return []
        blocks = [*new_hospital(first, home_file(first.study)), *self._decision_elsewhere]
        return [Section(f"New hospital: {first.name}", blocks)]

    def _data(self) -> list[Block]:
        groups: dict[str, list[View]] = {}
        for view in self._one_for_each_study():
            groups.setdefault(view.info.fingerprint, []).append(view)
        if len(groups) == 1:
            return self._data_of(self.views)
        return [
            Section(f"For {', '.join(v.study.backbone for v in views)}", self._data_of(views))
            for views in groups.values()
        ]

    def _data_of(self, views: Sequence[View]) -> list[Block]:
        notes = []
        for view in views:
            notes += [view.info.credit, *notice_texts(view.study, "note", file_names=self.images)]
        study = views[0].study
        cohort = Cohort(study)
        flow = flow_diagram(study.stored, ids=self.images)
        return [
            Text(data_in_words(views[0]), name="facts"),
            *(Text(note, "note") for note in dict.fromkeys(notes)),
            Section(flow_title(flow), [flow]),
            Section(cohort.title, [cohort.table(), Text(cohort.note(), "note")]),
        ]

    def _results(self, view: View) -> list[Block]:
        rows = metric_rows([view], [name for name in METRICS if name in view.sets.head.metrics])
        table = Table(["", f"On {view.held_out} (95% interval)"], rows, "metrics")
        blocks = [*main_results(view), *further_results(view), Section("All metrics", [table])]
        return [*blocks, sample_section(view)] if self.images and view.info.has_pictures else blocks

    def _commands(self) -> list[Block]:
        return [
            *command_blocks(self.views, ids=self.images),
            Text(self.command(), "code", "report-command"),
            Text(f"Written by uqcore {version('uqcore')}. {_WHICH_CACHE}", "note"),
        ]
