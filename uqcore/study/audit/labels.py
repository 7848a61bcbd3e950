"""The check for doubtful labels: those that a model which never saw the case finds unlikely."""

import numpy as np

from uqcore.stats.arrays import IGNORED, Floats, Ints
from uqcore.stats.audit.labels import LabelDoubts, class_doubts, finding_doubts
from uqcore.stats.audit.ridge import FOLDS, out_of_fold_scores, platt_probabilities
from uqcore.stats.audit.shift import unit_share
from uqcore.study.audit.inputs import AuditInputs
from uqcore.study.audit.records import AuditFinding, CheckResult

MIN_UNITS = 4 * FOLDS
_CONTRADICTED_SHARE = 0.03
"""From here, labels that are flatly contradicted are a caution, if they are most of the errors."""


def check_labels(inputs: AuditInputs) -> CheckResult:
    numbers, probabilities = _held_out(inputs)
    train, not_run, needs_rerun = np.flatnonzero(inputs.cases["role"] == "train"), [], False
    if len(train) and not inputs.info.borrows_heads:
        if len(np.unique(inputs.units[train])) < MIN_UNITS:
            not_run = [f"Training labels were not checked: that takes {MIN_UNITS} patients."]
        elif (refitted := _out_of_fold(inputs, train)) is None:
            not_run = ["Training labels were not checked: the cache has no embeddings of them."]
            needs_rerun = bool(inputs.info.embedding_key)
        else:
            numbers, probabilities = np.append(numbers, train), np.vstack([probabilities, refitted])
    judge = finding_doubts if inputs.info.task.multi_label else class_doubts
    doubts = judge(probabilities, inputs.study.stored.targets[numbers])
    if doubts.doubtful.any():
        return CheckResult([_finding(inputs, numbers, doubts)], [], not_run, needs_rerun)
    passed = f"The model finds none of {len(numbers):,} labels doubtful."
    return CheckResult([], [passed], not_run, needs_rerun)


def _held_out(inputs: AuditInputs) -> tuple[Ints, Floats]:
    """The cases that the study's own model scored without learning from them, and its outputs.

    Of a validation, only the new site's: the others are in the audit of the study at home.
    """
    study, head = inputs.study, inputs.study.head()
    numbers, log_p = study.pool.numbers[study.measured], head.log_probabilities[study.measured]
    if not inputs.info.borrows_heads:
        numbers = np.append(numbers, study.tune.numbers)
        log_p = np.vstack([log_p, head.tune_log_probabilities.reshape(-1, log_p.shape[1])])
    return numbers, np.exp(log_p)


def _out_of_fold(inputs: AuditInputs, numbers: Ints) -> Floats | None:
    if (embeddings := inputs.embeddings(numbers)) is None:
        return None
    targets = inputs.study.stored.targets[numbers]
    known = targets != IGNORED
    filled = np.where(known, targets, (targets > 0).sum(axis=0) / known.sum(axis=0).clip(1))
    units, seed = inputs.units[numbers], inputs.info.seed
    scores = out_of_fold_scores(embeddings, filled, units, seed, inputs.backend)
    each = platt_probabilities(scores, targets)
    return each if inputs.info.task.multi_label else each / each.sum(axis=1, keepdims=True)


def _finding(inputs: AuditInputs, numbers: Ints, doubts: LabelDoubts) -> AuditFinding:
    rows = np.flatnonzero(doubts.doubtful)
    rows = rows[np.argsort(doubts.probability[rows], kind="stable")]
    units, elsewhere = inputs.units[numbers], inputs.info.borrows_heads
    share, contradicted = (unit_share(m, units) for m in (doubts.doubtful, doubts.contradicted))
    # A hard task gives borderline errors. Wrong labels give flat ones, and so does a new site.
    is_flat = 2 * doubts.contradicted.sum() > doubts.disagrees.sum()
    is_many = contradicted.low >= _CONTRADICTED_SHARE and is_flat and not elsewhere
    noun = inputs.info.noun
    evidence = (
        f"A model that had not seen the case finds the label unlikely in {len(rows):,} of "
        f"{len(numbers):,} {noun}s. Counting each {'patient' if inputs.info.patients else noun} "
        f"once, that is {share.value:.1%} (95% interval {share.low:.1%} to {share.high:.1%})."
    )
    if is_many:
        evidence += " Most of its disagreements are not borderline, which wrong labels would cause."
    if elsewhere:
        evidence += " The model is from another site, so more of these may be its own errors."
    count = "1 label is" if len(rows) == 1 else f"{len(rows):,} labels are"
    return AuditFinding(
        "label",
        "caution" if is_many else "note",
        f"{count} worth a second look, and the model flatly contradicts unusually many."
        if is_many
        else f"{count} worth a second look, though most such labels prove right.",
        evidence,
        "Have a clinician read the review list from the top. Most will prove right: hard cases "
        "are listed too. Correct those that are wrong, and run the data set again with --replace. "
        "Never drop or relabel a held-out case just because the model disagrees with it, as that "
        "flatters the score.",
        numbers[rows].tolist(),
        details={
            "given": doubts.given[rows].tolist(),
            "preferred": doubts.preferred[rows].tolist(),
            "probability": doubts.probability[rows].tolist(),
        },
    )
