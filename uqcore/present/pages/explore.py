"""One model in full."""

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Row, Section, Text
from uqcore.present.sections.backbone_facts import about_backbone
from uqcore.present.sections.case_cards import case_gallery, sample_of_test_cases
from uqcore.present.sections.class_calibration import class_calibration_section
from uqcore.present.sections.class_coverage import class_section, worst_class
from uqcore.present.sections.coverage import (
    basis,
    coverage_section,
    headline,
    set_size_section,
    shares_section,
)
from uqcore.present.sections.guarantee_cost import lack_of_evidence, price
from uqcore.present.sections.per_finding import metrics_section
from uqcore.present.sections.reliability import confidence_section
from uqcore.present.sections.review_tradeoff import luck_section, steadiness, trade_section
from uqcore.present.sections.subgroups import subgroup_section
from uqcore.present.view import View
from uqcore.store.records import StudyInfo

GALLERY_CASES = 18


def findings(view: View) -> list[Block]:
    return [
        headline(view),
        *worst_class(view),
        *price(view),
        *lack_of_evidence(view),
        Row([coverage_section(view), set_size_section(view), shares_section(view)]),
        *steadiness(view),
        basis(view),
        *subgroup_section(view),
        Row([class_section(view), confidence_section(view)]),
        *([metrics_section(view)] if view.info.task.multi_label else []),
    ]


def in_depth(view: View) -> list[Block]:
    return [*trade_section(view), luck_section(view), class_calibration_section(view)]


def sample_section(view: View) -> Section:
    gallery = case_gallery([view], sample_of_test_cases(view, GALLERY_CASES))
    return Section("Some test images and their sets", [gallery], "Conformal prediction sets.")


def cautions(info: StudyInfo) -> list[Block]:
    lines = [Text(warning, "warning") for warning in info.warnings]
    lines += [
        Text(note, "note")
        for note in (*info.notes, info.credit, about_backbone(info.model))
        if note
    ]
    title = f"About this data set and backbone: {say.counted(len(info.warnings), 'caution')}"
    return [Section(title, lines, folded=True)] if lines else []


def explore(view: View) -> list[Block]:
    return [*findings(view), sample_section(view), *in_depth(view), *cautions(view.info)]
