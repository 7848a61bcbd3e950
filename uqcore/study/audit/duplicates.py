"""The check for a picture that is in a data set more than once, in the same bytes or others."""

from functools import cached_property

import numpy as np
import pandas as pd

from uqcore.data.splits import IN_A_LATER_SPLIT
from uqcore.stats.arrays import Bools, Ints, unit_weights
from uqcore.stats.audit.duplicates import MIN_CORRELATION, copy_sets, in_a_crowd, standardised
from uqcore.stats.inference.intervals import Estimate, share_estimate
from uqcore.study.audit.inputs import MINIATURE_SIDE, AuditInputs
from uqcore.study.audit.records import AuditFinding, CheckResult, Severity

SERIOUS_SHARE = 0.01
"""Copies are serious where the whole interval of their share lies above this."""
_PAIRS_SHOWN = 12
_METHOD = f"a correlation above {MIN_CORRELATION} at {MINIATURE_SIDE} × {MINIATURE_SIDE} pixels"
_ONCE = ", with each patient counted once"
_RERUN = (
    "with --group-duplicates and --replace, or add it on the Data page with “Keep copies of one "
    "picture together”"
)


def duplicates(inputs: AuditInputs) -> CheckResult:
    """Up to four findings. A set of copies is in the first that describes it."""
    copies, present = _Copies(inputs), inputs.file_miniatures.present
    left, findings = copies.in_sets(copies.differ(np.arange(len(present)))), []
    noun = inputs.info.file_noun
    for describes, finding in (
        (copies.crowded, copies.crowds),
        (copies.across_parts, copies.leaks),
        (copies.across_labels, copies.conflicts),
        (True, copies.repeats),
    ):
        if (members := left & describes).any():
            findings.append(finding(members))
        left = left & ~members
    passed, not_run = [], []
    if present.any() and not findings:
        passed.append(f"No picture appears twice among {_counted(present.sum(), noun)}.")
    elif present.any() and not (copies.across_parts | copies.crowded).any():
        passed.append(f"No picture is in more than one {copies.part_word}.")
    if left_out := list(inputs.study.stored.skipped.values()).count(IN_A_LATER_SPLIT):
        passed.append(f"The run left out {_counted(left_out, noun)}, as {IN_A_LATER_SPLIT}.")
    if not present.any():
        not_run.append("Copies of one picture: there are no pictures to compare.")
    elif not present.all():
        lacking = _counted((~present).sum(), noun if inputs.info.answer_per else "case")
        not_run.append(f"Copies of one picture: there is no picture to compare for {lacking}.")
    # An import's pictures may never have been there. Any other study has lost them.
    had_pictures = inputs.info.model and inputs.info.tiled != "features"
    return CheckResult(findings, passed, not_run, bool(not_run and had_pictures))


class _Copies:
    """A study's files, in sets of copies of one picture."""

    def __init__(self, inputs: AuditInputs) -> None:
        self.inputs, self.study, cases = inputs, inputs.study, inputs.cases
        self.owners = inputs.files["case"].to_numpy()
        """Each file's case. Only a bag has several files."""
        self.units, self.targets = (
            inputs.units[self.owners],
            inputs.study.stored.targets[self.owners],
        )
        self.contents = pd.factorize(inputs.files["hash"])[0]
        self.sets = copy_sets(inputs.file_miniatures.pixels, self.contents, inputs.backend)
        self.crowded = in_a_crowd(self.sets, self.contents)
        by_part = cases.groupby(["role", "fold"] if "fold" in cases else ["role"])
        self.parts = np.asarray(by_part.ngroup(), dtype=np.int64)[self.owners]
        self.part_word = "fold" if inputs.info.cross_validated else "part of the split"
        self.across_parts = self.in_sets(self.differ(self.parts))

    def differ(self, values: Ints) -> Bools:
        """Whether each file's value is not that of the first file of its set."""
        _, first, own = np.unique(self.sets, return_index=True, return_inverse=True)
        return np.asarray(values != values[first][own])

    def in_sets(self, marked: Bools) -> Bools:
        """Whether each file's set holds a marked file."""
        return np.isin(self.sets, self.sets[marked])

    @cached_property
    def _disputed(self) -> Bools:
        """The files that lack a label which a copy has. An uncertain mark disputes nothing."""
        claimed = np.zeros((self.sets.max() + 1, self.targets.shape[1]), dtype=bool)
        rows, labels = np.nonzero(self.targets > 0)
        claimed[self.sets[rows], labels] = True
        return np.asarray((claimed[self.sets] & (self.targets == 0)).any(axis=1))

    @cached_property
    def across_labels(self) -> Bools:
        return self.in_sets(self._disputed)

    def leaks(self, members: Bools) -> AuditFinding:
        pool, info = self.study.pool, self.inputs.info
        leaked = np.isin(pool.numbers, self.owners[members])
        tested, units = leaked[pool.measured], pool.units[pool.measured]
        share = _share(tested, units)
        evidence = (
            f"{tested.sum():,} of the {len(tested):,} {info.noun}s that the figures rest on have "
            f"a copy in another {self.part_word}: {_span(share)}"
            f"{_ONCE if info.unit == 'patient' else ''}."
        )
        if tested.any() and not tested.all():
            right = (self._right(pool.measured & side) for side in (leaked, ~leaked))
            evidence += " The model is right on {} of those, and on {} of the rest.".format(*right)
        if disputed := self._count(members & self.across_labels):
            evidence += f" The copies of {_counted(disputed, 'picture')} also differ in label."
        remedy = f"Run the data set again {_RERUN}. The copies then stay in one {self.part_word}."
        if info.borrows_heads:
            remedy = (
                "Remove from the new site's images any that the model's own data set holds. For "
                f"copies within one site, run that data set again {_RERUN}."
            )
        summary = (
            f"{self._pictures(members)} in more than one {self.part_word}, so the model may be "
            "tested on what it has already seen."
        )
        return self._finding(members, _by_share(share), summary, evidence, remedy)

    def conflicts(self, members: Bools) -> AuditFinding:
        share = _share(members, self.units)
        return self._finding(
            members,
            _by_share(share),
            f"{self._pictures(members)} filed under different labels, so some labels are wrong.",
            f"{self._extent(members, share)} Each picture's copies share a {self.part_word}.",
            "Decide which label is right, remove the other copies, and run the data set again "
            "with --replace.",
        )

    def repeats(self, members: Bools) -> AuditFinding:
        # Copies within one unit count once already. The others make the intervals too narrow.
        apart = members & self.in_sets(self.differ(self.units))
        many = _share(apart, self.units).low > SERIOUS_SHARE
        evidence = self._extent(members, _share(members, self.units))
        remedy = "The copies count once already. You may remove them."
        if apart.any():
            remedy = f"The copies count as independent. To count them once, run again {_RERUN}."
        summary = (
            f"{self._pictures(members)} in the data set more than once, with one label and in one "
            f"{self.part_word}."
        )
        return self._finding(members, "caution" if many else "note", summary, evidence, remedy)

    def crowds(self, members: Bools) -> AuditFinding:
        return self._finding(
            members,
            "caution",
            f"{members.sum():,} {self.inputs.info.file_noun}s look so alike that copies among "
            "them cannot be told apart.",
            self._extent(members, _share(members, self.units)),
            "Look at them. Remove any placeholders. If they are frames of one recording, give "
            "them one patient id.",
        )

    def _finding(
        self, members: Bools, severity: Severity, summary: str, evidence: str, remedy: str
    ) -> AuditFinding:
        """Its cases come set by set, and first the sets that differ in label."""
        numbers = np.flatnonzero(members)
        first = pd.Series(numbers).groupby(self.sets[numbers]).transform("min").to_numpy()
        numbers = numbers[np.lexsort((first, ~self.across_labels[numbers]))]
        sets = np.split(numbers, np.flatnonzero(np.diff(self.sets[numbers])) + 1)
        return AuditFinding(
            "duplicate",
            "note" if self.inputs.info.synthetic else severity,  # Drawings repeat by design.
            summary,
            f"{evidence} A copy is the same file, or has {_METHOD}.",
            remedy,
            pd.unique(self.owners[numbers]).tolist(),
            details={"sets": len(sets), "pairs": list(map(self._pair, sets[:_PAIRS_SHOWN]))},
        )

    def _pair(self, numbers: Ints) -> dict[str, object]:
        """The two files of a set that say most: of other roles and labels, and else most alike."""
        one = numbers[self._disputed[numbers].argmax()]
        others = numbers[numbers != one]
        pixels = self.inputs.file_miniatures.pixels
        same = self.contents[others] == self.contents[one]
        alike = np.where(same, 1, standardised(pixels[others]) @ standardised(pixels[[one]])[0])
        disputes = ((self.targets[others] > 0) & (self.targets[one] == 0)).any(axis=1)
        best = np.lexsort((alike, disputes, self.parts[others] != self.parts[one]))[-1]
        files = sorted([int(one), int(others[best])])
        return {
            "cases": self.owners[files].tolist(),
            **({"members": files} if self.inputs.info.answer_per else {}),
            "correlation": round(float(alike[best]), 5),
            "same_file": bool(same[best]),
            "copies": len(numbers),
        }

    def _right(self, rows: Bools) -> str:
        """In words, how often the likeliest answer is the true one in these held-out cases."""
        pool, task = self.study.pool, self.inputs.info.task
        targets = pool.targets[rows]
        outcomes, true = task.choices(self.study.head().log_probabilities[rows], targets)
        units = pool.units[rows][task.choice_rows(targets)]
        return _span(_share(outcomes.argmax(axis=1) == true, units))

    def _count(self, members: Bools) -> int:
        return len(np.unique(self.sets[members]))

    def _pictures(self, members: Bools) -> str:
        count = self._count(members)
        return "One picture is" if count == 1 else f"{count:,} pictures are"

    def _extent(self, members: Bools, share: Estimate) -> str:
        unit = "patient" if self.inputs.info.patients else "picture"
        return (
            f"This concerns {members.sum():,} of {len(members):,} {self.inputs.info.file_noun}s: "
            f"{_span(share)}, with each {unit} counted once."
        )


def _share(marked: Bools, units: Ints) -> Estimate:
    _, weights, count = unit_weights(units)
    return share_estimate(np.asarray(weights @ marked / max(count, 1)), count)


def _by_share(share: Estimate) -> Severity:
    return "serious" if share.low > SERIOUS_SHARE else "caution"


def _span(share: Estimate) -> str:
    return f"{share.value:.1%} (likely {100 * share.low:.1f} to {share.high:.1%})"


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
