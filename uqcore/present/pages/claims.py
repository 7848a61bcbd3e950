"""The paper's claims, and what the stored studies say of each."""

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Cells, Section, Table, Text
from uqcore.present.pages.leaderboard import SEEN, Board, dataset_label, marked_if_seen
from uqcore.study.benchmark.claims import AGREE, CLAIMS, DISAGREE, MIXED, TOO_FEW, Finding, Model
from uqcore.study.benchmark.scores import step_of

OUTCOMES = {
    AGREE: "Results agree",
    DISAGREE: "Results disagree",
    MIXED: "Mixed results",
    TOO_FEW: "Too few to tell",
}
_MAX_PAIRS_LISTED = 150


def claims(board: Board, alpha: float) -> list[Block]:
    rows: list[Cells] = []
    details: list[Block] = []
    for claim in CLAIMS:
        findings = [claim.test(board.counted, head, step_of(alpha)) for head in claim.heads]
        for place, finding in enumerate(findings):
            outcome = Cell(OUTCOMES[finding.outcome], 0.0 if finding.outcome == TOO_FEW else 0.4)
            head = say.calibration_name(finding.head)
            rows.append(["" if place else claim.text, head, outcome, _tally(finding)])
        if any(finding.evidence for finding in findings):
            details.append(Section(f"The pairs: {claim.text}", [_pairs(findings)], folded=True))
    note = (
        f"Each pair is two models on the same cases, at α = {alpha:g}, with Holm's correction in "
        "each row. Backbones differ in many ways at once, so none of this shows a cause. Weight "
        "decay is there because the plain probe's ECE depends on the scale of the features."
    )
    table = Table(["Claim", "Calibration", "Finding", "Pairs"], rows, "claims")
    return [Section("The paper's claims, on these studies", [table, Text(note, "note"), *details])]


def _tally(finding: Finding) -> str:
    if not finding.evidence:
        return f"None. It needs {finding.claim.needs}."
    count = finding.tally
    tally = f"{count[AGREE]} agree, {count[DISAGREE]} disagree, {count[TOO_FEW]} too few cases"
    pairs = (evidence.pair for evidence in finding.evidence)
    seen = sum(any(model.entry.saw_the_data for model in pair) for pair in pairs)
    return f"{tally} ({SEEN} in {seen})" if seen else tally


def _name(model: Model) -> str:
    return marked_if_seen(say.model_name(model.entry.info.backbone, model.head), [model.entry])


def _pairs(findings: list[Finding]) -> Table:
    rows = []
    for finding in findings:
        for evidence in finding.evidence[:_MAX_PAIRS_LISTED]:
            gap, dataset = evidence.difference, dataset_label(evidence.pair[0].entry.info)
            difference = say.with_interval(gap.value[0], gap.low[0], gap.high[0])
            rows.append([dataset, *map(_name, evidence.pair), difference, evidence.outcome])
    figure = say.figure_name(findings[0].claim.figure)
    return Table(["Data set", "First", "Second", f"{figure}: first less second", ""], rows)
