"""Plain words first. The technical term goes in a tooltip."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from uqcore.stats.inference.intervals import Estimate
from uqcore.store.records import StudyInfo
from uqcore.study import SetOptions

RESEARCH_ONLY = (
    "uqcore is a research tool, not a medical device. Do not use it to make a diagnosis."
)
SYNTHETIC = "Synthetic data: these images are generated, and the figures say nothing of patients."
NOTHING = "–"

CALIBRATIONS = {
    "none": "None",
    "temperature": "Temperature",
    "label-smoothing": "Label smoothing",
    "weight-decay": "Weight decay",
}
METHODS = {
    "lac": "Smallest sets (LAC)",
    "raps": "Adaptive, capped (RAPS)",
    "aps": "Adaptive (APS)",
    "ordinal": "Range of grades (ordinal)",
}
MODALITIES = {"chest-xray": "Chest X-ray", "oct": "OCT", "ct": "CT"}
METRICS = {
    "accuracy": ("Accuracy", "How often the likeliest label is right."),
    "balanced_accuracy": ("Balanced accuracy", "Accuracy with every class counting alike."),
    "auroc": ("Ranking (AUROC)", "Area under the ROC curve, each class against the rest."),
    "auprc": ("Precision (AUPRC)", "Average precision, each class against the rest."),
    "mcc": ("Agreement (MCC)", "Matthews correlation coefficient."),
    "f1": ("F1", "The harmonic mean of precision and recall, averaged over classes."),
    "quadratic_kappa": ("Grade agreement (κ)", "Cohen's kappa with quadratic weights."),
    "ece": ("Confidence gap (ECE)", "Expected calibration error, in 15 bins. Lower is better."),
    "brier": ("Squared error (Brier)", "Brier score, summed over classes. Lower is better."),
    "nll": ("Surprise (NLL)", "Negative log-likelihood of the true label. Lower is better."),
}
_FINDING_TIPS = {
    "accuracy": "How often a finding's yes or no, at 50%, is right. Rare findings flatter it.",
    "balanced_accuracy": "The mean of a finding's sensitivity and specificity, at 50%.",
    "auroc": "Area under the ROC curve, for each finding on its own.",
    "auprc": "Average precision, for each finding on its own.",
    "f1": "The harmonic mean of precision and recall, averaged over a finding's yes and no.",
    "brier": "Brier score, summed over a finding's yes and no. Lower is better.",
    "nll": "Negative log-likelihood of a finding's true yes or no. Lower is better.",
}


@dataclass(frozen=True)
class Terms:
    """The words that differ between one label for each image and any number of findings."""

    label: str
    kind: str
    inside: str
    coverage: str
    coverage_tip: str
    set_size: str
    sizes: tuple[str, str, str, str]
    """Sets of none, one, two and more."""


_CLASS_TERMS = Terms(
    label="label",
    kind="class",
    inside="in the set",
    coverage="Right answer in the set",
    coverage_tip="Coverage: the share of test cases whose prediction set holds the true label.",
    set_size="Labels in a set",
    sizes=("No label", "One label", "Two labels", "Three or more"),
)
_FINDING_TERMS = Terms(
    label="finding",
    kind="finding",
    inside="flagged",
    coverage="True findings flagged",
    coverage_tip="Coverage: the mean share of a test case's true findings that its set holds.",
    set_size="Findings flagged per image",
    sizes=("No finding flagged", "One finding", "Two findings", "Three or more"),
)


def terms(info: StudyInfo | None = None) -> Terms:
    return _FINDING_TERMS if info and info.multi_label else _CLASS_TERMS


def missable(info: StudyInfo) -> str:
    """What α is a share of."""
    return "true finding" if info.multi_label else info.unit


def metric_words(
    metric: str, info: StudyInfo | None = None, positive: str | None = None
) -> tuple[str, str]:
    """A metric's name and its tooltip. With two classes, AUPRC is that of the `positive` one."""
    if metric == "auprc" and positive:
        return f"Precision for {positive} (AUPRC)", f"Average precision in finding {positive}."
    name, tip = METRICS[metric]
    return name, _FINDING_TIPS.get(metric, tip) if info and info.multi_label else tip


def modality_name(modality: str) -> str:
    return MODALITIES.get(modality, modality.capitalize())


def calibration_name(calibration: str) -> str:
    return CALIBRATIONS.get(calibration, calibration)


def model_name(backbone: str, calibration: str) -> str:
    head = "uncalibrated" if calibration == "none" else calibration_name(calibration).lower()
    return f"{backbone} ({head})"


def mid_sentence(phrase: str) -> str:
    return phrase[0].lower() + phrase[1:] if phrase[1].islower() else phrase


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * bool(count != 1)}"


def in_words(names: Sequence[str], most: int = 5) -> str:
    if len(names) > most:
        return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def decimal(value: float, places: int = 2) -> str:
    return NOTHING if math.isnan(value) else f"{value:z.{places}f}".replace("inf", "∞")


def percent(share: float, places: int = 0) -> str:
    """Only all reads as 100%, and only none as 0%."""
    if math.isnan(share):
        return NOTHING
    text = f"{100 * share:.{places}f}"
    if float(text) == 100 and share < 1 - 1e-9:
        return f">{100 - 10**-places:g}%"
    return f"<{10**-places:g}%" if float(text) == 0 and share > 1e-9 else f"{text}%"


def of_100(share: float) -> str:
    return percent(share).removesuffix("%").replace(">", "over ").replace("<", "under ")


def aim(alpha: float) -> str:
    return f"{round(100 * (1 - alpha), 8):g}"


def span(found: Estimate, *place: int) -> str:
    low, high = found.low[place], found.high[place]
    if math.isnan(low):
        return NOTHING
    # "0 to 0%" would read as a certainty.
    places = int(high - low > 1e-9 and f"{low:.0%}" == f"{high:.0%}")
    return f"{100 * low:.{places}f} to {100 * high:.{places}f}%"


def with_span(found: Estimate, *place: int) -> str:
    value = found.value[place]
    return NOTHING if math.isnan(value) else f"{percent(value)} ({span(found, *place)})"


def with_interval(value: float, low: float, high: float, places: int = 3, gap: str = " ") -> str:
    if math.isnan(value):
        return NOTHING
    return f"{decimal(value, places)}{gap}({decimal(low, places)} to {decimal(high, places)})"


def empty_set(info: StudyInfo) -> str:
    return (
        "No finding flagged" if info.multi_label else "No label is plausible at this level: review"
    )


def guarantee_in_words(set_options: SetOptions) -> str:
    parts = ["every class is held to the aim"] * set_options.per_class
    parts += [
        f"{name} is missed at most {100 * level:g} times in 100"
        for name, level in set_options.must_not_miss
    ]
    parts += [f"each subgroup of {set_options.calibrate_by} is held to the aim"] * bool(
        set_options.calibrate_by
    )
    return "; ".join(parts)


def guarantee(info: StudyInfo, set_options: SetOptions) -> str:
    unit, kind = info.unit, terms(info).kind
    if info.origin.get("kind") == "validation":
        return (
            f"The sets were calibrated at another site, so nothing is promised here: these are "
            f"measurements on this site's {unit}s, not a probability for any one."
        )
    held = [name for name, _ in set_options.must_not_miss]
    scope = f"It says nothing about any one {kind}{f' but {in_words(held)}' if held else ''}."
    if set_options.per_class:
        scope = f"It holds for each {kind}."
    if set_options.calibrate_by:
        scope += f" It holds within each subgroup of {set_options.calibrate_by}."
    aim = f"holds on average over {unit}s"
    if info.multi_label:
        aim = f"is the share of true findings flagged, on average over {unit}s with a finding,"
    limit = f"It is not a probability for one {unit}."
    return f"The aim {aim} like the calibration {unit}s. {limit} {scope}"
