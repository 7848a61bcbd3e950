"""Plain words first. The technical term goes in a tooltip."""

import math
from collections.abc import Sequence

from uqcore.stats.inference.intervals import Estimate
from uqcore.stats.metrics.classification import METRICS
from uqcore.store.records import StudyInfo
from uqcore.study import SetOptions
from uqcore.tasks import CLASSES_TASK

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
MODALITIES = {"chest-xray": "Chest X-ray", "oct": "OCT", "ct": "CT"}
_FINDING_TIPS = {
    "accuracy": "How often a finding's yes or no, at 50%, is right. Rare findings flatter it.",
    "balanced_accuracy": "The mean of a finding's sensitivity and specificity, at 50%.",
    "auroc": "Area under the ROC curve, for each finding on its own.",
    "auprc": "Average precision, for each finding on its own.",
    "f1": "The harmonic mean of precision and recall, averaged over a finding's yes and no.",
    "brier": "Brier score, summed over a finding's yes and no. Lower is better.",
    "nll": "Negative log-likelihood of a finding's true yes or no. Lower is better.",
}


def coverage_unit(info: StudyInfo) -> str:
    """What α is a share of."""
    return "true finding" if info.task.multi_label else info.unit


def metric_words(
    metric: str, info: StudyInfo | None = None, positive: str | None = None
) -> tuple[str, str]:
    """A metric's name and its tooltip. With two classes, AUPRC is that of the `positive` one."""
    if metric == "auprc" and positive:
        return f"Precision for {positive} (AUPRC)", f"Average precision in finding {positive}."
    name, tip = METRICS[metric].label, METRICS[metric].description
    return name, _FINDING_TIPS.get(metric, tip) if info and info.task.multi_label else tip


def figure_name(figure: str) -> str:
    terms = CLASSES_TASK.terms
    names = {"coverage": terms.coverage, "set_size": terms.set_size}
    return names.get(figure) or METRICS[figure].label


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
        "No finding flagged"
        if info.task.multi_label
        else "No label is plausible at this level: review"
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
    unit, kind = info.unit, info.task.terms.kind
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
    if info.task.multi_label:
        aim = f"is the share of true findings flagged, on average over {unit}s with a finding,"
    limit = f"It is not a probability for one {unit}."
    return f"The aim {aim} like the calibration {unit}s. {limit} {scope}"
