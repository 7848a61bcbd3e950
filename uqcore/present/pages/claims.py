"""The paper's claims, and what the stored studies say of each."""

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Live, Section, Table, Text
from uqcore.present.pages.compare import FIGURES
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
    rows: list[list[Live | Cell]] = []
    details: list[Block] = []
    for claim in CLAIMS:
        findings = [claim.test(board.counted, head, step_of(alpha)) for head in claim.heads]
        for place, own in enumerate(findings):
            outcome = Cell(OUTCOMES[own.outcome], 0.4 * (own.outcome != TOO_FEW))
            rows.append(
                [claim.text * (not place), say.calibration_name(own.head), outcome, _tally(own)]
            )
        if any(own.evidence for own in findings):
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
    rows = [
        [
            dataset_label(own.pair[0].entry.info),
            *map(_name, own.pair),
            say.with_interval(
                own.difference.value[0], own.difference.low[0], own.difference.high[0]
            ),
            own.outcome,
        ]
        for finding in findings
        for own in finding.evidence[:_MAX_PAIRS_LISTED]
    ]
    figure = FIGURES[findings[0].claim.figure][0]
    return Table(["Data set", "First", "Second", f"{figure}: first less second", ""], rows)
