"""The check for shift: whether official splits, or sites, differ in their images or classes."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from uqcore.stats.arrays import Bools, Floats, Ints
from uqcore.stats.audit.ridge import out_of_fold_scores
from uqcore.stats.audit.shift import sample_of_each, sure_gap, unit_share, within_labels
from uqcore.stats.decision.auroc import auroc
from uqcore.stats.decision.operating_points import Outcomes
from uqcore.stats.inference.intervals import FOLD_WIDENING, Estimate
from uqcore.stats.ood.neighbours import Vectors
from uqcore.study.audit.divisions import Division, divisions
from uqcore.study.audit.inputs import AuditInputs
from uqcore.study.audit.records import AuditFinding, CheckResult

MIN_UNITS = 10
NOTE_FROM, CAUTION_FROM = 0.6, 0.7
"""The lower end of an AUROC's interval."""
_UNSURE_FROM = 0.8
"""An interval that reaches this high clears nothing."""
MIX_GAP = 0.05
"""How far a class's shares must surely differ."""
_SAMPLE, _LEAST_OF_A_GROUP = 4000, 200
_MAX_PAIRED_GROUPS = 3
_MAX_DIVISIONS = 6
_EXAMPLES = 4


@dataclass(frozen=True)
class _Contrast:
    """Two sides, and how well a probe tells them apart."""

    names: tuple[str, str]
    numbers: Ints
    is_first: Bools
    scores: Floats
    area: Estimate

    @property
    def interval(self) -> list[float]:
        return [float(self.area.value), float(self.area.low), float(self.area.high)]


def check_shift(inputs: AuditInputs) -> CheckResult:
    findings, passed, not_run, needs_rerun = [], [], [], False
    for place, division in enumerate(divisions(inputs.study)):
        subject, unchecked = division.subject, f"Shift between {division.subject} was not checked:"
        groups = _large_groups(division.groups, inputs.units)
        if place >= _MAX_DIVISIONS:
            not_run.append(f"{unchecked} only the first {_MAX_DIVISIONS} such divisions are.")
            continue
        if len(np.unique(groups[groups >= 0])) < 2:
            not_run.append(f"{unchecked} two of them need {MIN_UNITS} patients each.")
            continue
        if not (contrasts := _contrasts(inputs, division.names, groups)):
            not_run.append(f"{unchecked} the cache has no embeddings or pictures of them all.")
            needs_rerun = bool(inputs.info.embedding_key)
        elif (worst := contrasts[0]).area.low >= NOTE_FROM:
            findings.append(_in_images(inputs, division, contrasts))
        elif worst.area.high >= _UNSURE_FROM:
            not_run.append(f"Too few cases to tell whether {subject} differ: {_area(worst)}.")
        else:
            passed.append(f"No clear shift between {subject}: at best, {_area(worst)}.")
        findings += _in_classes(inputs, division, groups)
    return CheckResult(findings, passed, not_run, needs_rerun)


def _large_groups(groups: Ints, units: Ints) -> Ints:
    """The groups, with -1 for those of too few units."""
    sizes = np.array([len(np.unique(units[groups == k])) for k in range(groups.max() + 1)])
    return np.where(sizes[groups] >= MIN_UNITS, groups, -1)


def _features(inputs: AuditInputs, numbers: Ints) -> Vectors | None:
    """The cases' embeddings or else their pixels."""
    features = inputs.embeddings(numbers)
    if features is None and inputs.info.has_pictures and inputs.miniatures.present[numbers].all():
        pixels = inputs.miniatures.pixels[numbers]
        coarse = pixels.reshape(len(pixels), 8, -1, 8, pixels.shape[2] // 8, 3).mean(axis=(2, 4))
        features = coarse.reshape(len(pixels), -1).astype(np.float32)
    return features


def _contrasts(inputs: AuditInputs, names: list[str], groups: Ints) -> list[_Contrast]:
    """Each pair of a few groups, or each of many against the others. The clearest comes first."""
    present, seed = np.unique(groups[groups >= 0]).tolist(), inputs.info.seed
    is_paired, contrasts = len(present) <= _MAX_PAIRED_GROUPS, []
    for compared in map(list, combinations(present, 2) if is_paired else [present]):
        size = max(_SAMPLE // len(compared), _LEAST_OF_A_GROUP)
        numbers = sample_of_each(np.where(np.isin(groups, compared), groups, -1), size, seed)
        units, firsts = inputs.units[numbers], compared[:1] if is_paired else compared
        if (features := _features(inputs, numbers)) is None:
            continue
        if len(np.unique(units)) < MIN_UNITS:  # One patient's images can fill a sample.
            continue
        sides = groups[numbers, None] == np.array(firsts)
        truth = inputs.study.stored.truth[numbers]
        features = within_labels(features, truth).astype(np.float32)
        targets = within_labels(sides, truth)
        scores = out_of_fold_scores(features, targets, units, seed, inputs.backend)
        for first, side, score in zip(firsts, sides.T, scores.T, strict=True):
            pair = names[first], names[compared[1]] if is_paired else "the others"
            area = auroc(score, Outcomes(side, units), FOLD_WIDENING)
            contrasts.append(_Contrast(pair, numbers, side, score, area))
    return sorted(contrasts, key=lambda contrast: -contrast.interval[1])


def _area(contrast: _Contrast) -> str:
    return "an AUROC of {:.2f} (95% interval {:.2f} to {:.2f})".format(*contrast.interval)


def _in_images(inputs: AuditInputs, division: Division, contrasts: list[_Contrast]) -> AuditFinding:
    worst = contrasts[0]
    (first, second), is_clear = worst.names, worst.area.low >= CAUTION_FROM
    examples = []
    for rows, sign in ((worst.is_first, -1), (~worst.is_first, 1)):
        ranked = worst.numbers[rows][np.argsort(sign * worst.scores[rows], kind="stable")]
        one_a_unit = np.sort(np.unique(inputs.units[ranked], return_index=True)[1])
        examples.append(ranked[one_a_unit[:_EXAMPLES]].tolist())
    return AuditFinding(
        "shift",
        "caution" if is_clear else "note",
        f"{inputs.info.noun.capitalize()}s from {first} look {'' if is_clear else 'somewhat '}"
        f"different from those from {second}.",
        f"With differences between classes set aside, a simple model tells them apart with "
        f"{_area(worst)} on {len(worst.numbers):,} {inputs.info.noun}s, where 0.50 is chance.",
        division.remedy,
        [*examples[0], *examples[1]],
        auroc=worst.interval,
        details={
            "contrasts": [{"names": each.names, "auroc": each.interval} for each in contrasts],
            "examples": examples,
        },
    )


def _in_classes(inputs: AuditInputs, division: Division, groups: Ints) -> list[AuditFinding]:
    """A note on the class whose share most surely differs between two groups, if one does."""
    stored, classes, shares = inputs.study.stored, inputs.info.classes, {}
    for group in np.unique(groups[groups >= 0]).tolist():
        rows = np.flatnonzero(groups == group)
        known = (rows[~stored.ignored[rows, k]] for k in range(len(classes)))
        each = [unit_share(stored.truth[r, k], inputs.units[r]) for k, r in enumerate(known)]
        shares[group] = Estimate(*np.array([(e.value, e.low, e.high) for e in each]).T)
    pairs = list(combinations(shares, 2))
    gaps = np.array([sure_gap(shares[a], shares[b], len(pairs) * len(classes)) for a, b in pairs])
    if gaps.max() < MIX_GAP:
        return []
    pair, k = divmod(int(gaps.argmax()), len(classes))
    more, less = sorted(pairs[pair], key=lambda group: -shares[group].value[k])
    table = {g: [float(v[k]) for v in vars(share).values()] for g, share in shares.items()}
    one, other = ("{:.0%} (95% interval {:.0%} to {:.0%})".format(*table[g]) for g in (more, less))
    names = division.names
    return [
        AuditFinding(
            "shift",
            "note",
            f"{classes[k]} is more common in {names[more]} than in {names[less]}.",
            f"It is {one} of the first, and {other} of the second.",
            "Probabilities and predictive values depend on how common each class is. Read the "
            "figures class by class, and state your own prevalence when setting a decision.",
            class_name=classes[k],
            details={"shares": [[names[g], *row] for g, row in table.items() if row[0] >= 0]},
        )
    ]
