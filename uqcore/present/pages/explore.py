"""One model in full."""

from uqcore.present.blocks import Block, Row, Section
from uqcore.present.pages.audit import pointer_to_audit
from uqcore.present.sections import class_coverage, coverage, reliability
from uqcore.present.sections.case_detail import case_gallery
from uqcore.present.sections.confusion import confusion_section
from uqcore.present.sections.guarantee_cost import lack_of_evidence, price
from uqcore.present.sections.per_finding import metrics_section, uncertain_note
from uqcore.present.view import View

GALLERY_CASES = 18


def main_results(view: View) -> list[Block]:
    of_sets = [coverage.set_size_section, coverage.shares_section]
    if not view.info.cross_validated:  # There it is at the aim by construction.
        of_sets.insert(0, coverage.coverage_section)
    return [
        coverage.headline(view),
        *class_coverage.worst_class(view),
        *price(view),
        *lack_of_evidence(view),
        Row([section(view) for section in of_sets]),
        coverage.basis(view),
        *coverage.stored_split_section(view),
        *uncertain_note(view),
        *class_coverage.subgroup_section(view),
        Row([class_coverage.class_section(view), reliability.confidence_section(view)]),
        *([metrics_section(view)] if view.info.task.multi_label else []),
    ]


def further_results(view: View) -> list[Block]:
    """The sections that start folded."""
    return [
        confusion_section(view),
        *([] if view.info.task.multi_label else [coverage.review_section(view)]),
        class_coverage.size_bands_section(view),
        reliability.class_calibration_section(view),
    ]


def sample_section(view: View) -> Section:
    gallery = case_gallery([view], view.study.test_sample[:GALLERY_CASES])
    title = f"Some test {view.info.noun}s and their sets"
    return Section(title, [gallery], "Conformal prediction sets.")


def explore(view: View) -> list[Block]:
    return [
        *main_results(view),
        sample_section(view),
        *further_results(view),
        *pointer_to_audit(view.info),
    ]
