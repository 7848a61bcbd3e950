"""The check for shortcuts: in the files' facts, the pictures' border and the table's columns."""

from dataclasses import replace

import numpy as np

from uqcore.errors import listing
from uqcore.stats.arrays import Ints
from uqcore.stats.audit.ridge import out_of_fold_scores
from uqcore.stats.audit.shortcuts import fills_frame, ring, sample_with_rare_classes, squeezed
from uqcore.study.audit.inputs import AuditInputs
from uqcore.study.audit.records import SEVERITIES, AuditFinding, CheckResult
from uqcore.study.audit.shortcuts.cues import bag_size_cue, column_cues, file_cues
from uqcore.study.audit.shortcuts.findings import IS_THE_LABEL, area_words, finding_of
from uqcore.study.audit.shortcuts.trials import MIN_UNITS, Sample, Trial, ends

SAMPLE, LEAST_OF_A_CLASS = 10_000, 100
MAX_COLUMNS, _COLUMNS_SHOWN = 60, 6
_WORTH_NAMING = 0.02
"""How much more all the file facts together must tell, to be reported in place of one."""


def check_shortcuts(inputs: AuditInputs) -> CheckResult:
    study, numbers = inputs.study, np.arange(len(inputs.cases))
    if study.info.borrows_heads:  # The cases at home are in that study's audit.
        numbers = study.pool.numbers[study.measured]
    truth, seed = study.stored.truth[numbers], study.info.seed
    sample = Sample(
        inputs, numbers[sample_with_rare_classes(truth, SAMPLE, LEAST_OF_A_CLASS, seed)]
    )
    needed = f"{MIN_UNITS} {'patient' if study.info.patients else study.info.noun}s"
    if not sample.outcomes:
        return CheckResult(
            not_run=[f"Shortcuts were not checked: that takes {needed} with a class and without."]
        )
    parts = [_files(sample), _bag_sizes(sample), _border(sample), _columns(sample)]
    rare = [name for k, name in enumerate(study.classes) if k not in sample.outcomes]
    if rare and (len(study.classes) > 2 or study.info.task.multi_label):
        line = f"Shortcuts to {listing(rare)} were not checked: that takes {needed} of each."
        parts.append(CheckResult(not_run=[line]))
    findings = [finding for part in parts for finding in part.findings]
    return CheckResult(
        sorted(findings, key=_weight),
        [line for part in parts for line in part.passed],
        [line for part in parts for line in part.not_run],
        any(part.needs_rerun for part in parts),
    )


def _weight(finding: AuditFinding) -> tuple[int, float]:
    return SEVERITIES.index(finding.severity), -(finding.auroc or [0])[0]


def _telling(trials: list[Trial], comparisons: int) -> list[Trial]:
    """Those that give their class away: the gravest first, and then the surest."""
    graded = [(trial, severity) for trial in trials if (severity := trial.severity(comparisons))]
    graded.sort(key=lambda pair: (SEVERITIES.index(pair[1]), -round(ends(pair[0].area)[1], 3)))
    return [trial for trial, _ in graded]


def _at_most(trials: list[Trial]) -> str:
    return f"at most {area_words(max(ends(trial.area) for trial in trials))}"


def _those_with(
    sample: Sample, numbers: Ints, subject: str, what: str
) -> tuple[Sample | None, CheckResult]:
    """The sample's cases among these, unless too few, and what to say of the others."""
    inputs, kept = sample.inputs, np.intersect1d(sample.numbers, numbers)
    if len(kept) == len(sample.numbers):
        return sample, CheckResult()
    if not inputs.info.has_pictures:
        return None, CheckResult(not_run=[f"{subject} not checked: the study has no pictures."])
    rest = Sample(inputs, kept)
    if not rest.outcomes:
        line = f"{subject} not checked: the cache lacks {what}."
        return None, CheckResult(not_run=[line], needs_rerun=True)
    lacking = f"{len(sample.numbers) - len(kept):,} {inputs.info.noun}s"
    line = f"{subject} not checked in {lacking} that lack {what}."
    # An imported table may name images that were never at hand.
    return rest, CheckResult(not_run=[line], needs_rerun=inputs.info.model is not None)


def _files(whole: Sample) -> CheckResult:
    facts, subject = whole.inputs.facts, "Shortcuts in the files' size, format and device were"
    noun = whole.inputs.info.file_noun
    if whole.inputs.info.tiled and facts.empty:
        return CheckResult(not_run=[f"{subject} not checked: the cache has no record of them."])
    sample, result = _those_with(
        whole,
        facts.index.to_numpy(int),
        subject,
        "their file facts, which older runs did not record",
    )
    if sample is None:
        return result
    if not (cues := list(file_cues(facts.loc[sample.numbers]))):
        return replace(result, passed=[f"All the {noun}s have one size and format."])
    trials = [trial for cue in cues for trial in sample.trials_of(cue)]
    together = sample.trials_of(*cues) if len(cues) > 1 else []
    comparisons = len(trials) + len(together)
    telling = _telling(trials, comparisons)
    for joint in _telling(together, comparisons)[:1]:
        is_graver = telling and joint.severity(comparisons) != telling[0].severity(comparisons)
        if not telling or (is_graver and joint.area.low > telling[0].area.low + _WORTH_NAMING):
            telling.insert(0, joint)
    if telling:
        return replace(result, findings=[finding_of(telling, comparisons)])
    line = f"The files' size, format and device give no class away: {_at_most(trials + together)}."
    return replace(result, passed=[line])


def _bag_sizes(sample: Sample) -> CheckResult:
    """Whether the number of files in a bag tells its class, which a maximum grows with."""
    info = sample.inputs.info
    sizes = np.bincount(sample.inputs.files["case"])[sample.numbers]
    if sizes.min() == sizes.max():
        return CheckResult()
    cue = bag_size_cue(sizes, info.file_noun)
    trials, subject = sample.trials_of(cue), f"The {cue.name} in {info.noun.a}"
    if not (telling := _telling(trials, len(trials))):
        return CheckResult(passed=[f"{subject} gives no class away: {_at_most(trials)}."])
    finding, is_seen = finding_of(telling, len(trials)), info.pooling == "max"
    effect = (
        "Max pooling can learn that" if is_seen else "An average shows the model little of that"
    )
    finding = replace(
        finding,
        severity=finding.severity if is_seen else "note",
        summary=f"{subject} goes with the class “{finding.class_name}”. {effect}.",
        remedy=f"Give each {info.noun} as many {info.file_noun}s as it would get in practice, "
        "whatever its class.",
    )
    return CheckResult([finding])


def _border(whole: Sample) -> CheckResult:
    inputs, subject = whole.inputs, "Shortcuts in the pictures' border were"
    present = np.flatnonzero(inputs.miniatures.present if inputs.info.has_pictures else [])
    sample, result = _those_with(whole, present, subject, "their thumbnails")
    if sample is None:
        return result
    pictures = squeezed(inputs.miniatures.pixels[sample.numbers])

    def trials_at(depth: int) -> list[Trial]:
        features, seed = ring(pictures, depth), inputs.info.seed
        scores = out_of_fold_scores(features, sample.targets, sample.units, seed, inputs.backend)
        return sample.trials(scores, "border")

    trials = trials_at(0)
    telling = _telling(trials, len(trials))
    line = f"The pictures' border gives no class away: {_at_most(trials)}."
    if inputs.info.modality == "histology" or fills_frame(pictures):
        # Tissue at the edge should tell the class. Only what the next ring in lacks is suspect.
        inner = {trial.label: trial.area for trial in trials_at(1)} if telling else {}
        telling = [trial for trial in telling if trial.area.low > inner[trial.label].high]
        line = (
            "The pictures are tissue to their edge, so what their border tells proves nothing: "
            f"{_at_most(trials)}. It does not clearly tell more than the tissue next to it."
        )
    if telling:
        return replace(result, findings=[finding_of(telling, len(trials))])
    return replace(result, passed=[line])


def _columns(sample: Sample) -> CheckResult:
    cues = column_cues(sample.inputs.study, sample.numbers)
    comparisons, findings, clear = len(cues[:MAX_COLUMNS]) * len(sample.outcomes), [], {}
    for cue in cues[:MAX_COLUMNS]:
        trials = sample.trials_of(cue)
        if not (telling := _telling(trials, comparisons)):
            clear[f"'{cue.name}'"] = max(ends(trial.area) for trial in trials)
        elif cue.nature != "label" or telling[0].area.value < IS_THE_LABEL:
            findings.append(finding_of(telling, comparisons))
    findings.sort(key=_weight)
    if rest := [f"'{finding.details['cue']}'" for finding in findings[_COLUMNS_SHOWN:]]:
        last = findings[_COLUMNS_SHOWN - 1]
        evidence = f"{last.evidence} Other columns that tell a class: {listing(rest, MAX_COLUMNS)}."
        findings[_COLUMNS_SHOWN - 1 :] = [replace(last, evidence=evidence)]
    result = CheckResult(findings)
    if clear:
        most = area_words(max(clear.values()))
        result.passed.append(
            f"In the table, no class is given away by {listing(clear)}: at most {most}."
        )
    if left := [f"'{cue.name}'" for cue in cues[MAX_COLUMNS:]]:
        result.not_run.append(
            f"Shortcuts in {listing(left)} were not checked: only {MAX_COLUMNS} columns are."
        )
    return result
