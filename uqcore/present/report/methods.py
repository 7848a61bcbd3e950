"""How the figures were made, in a few sentences that a paper's methods section could start from."""

from collections.abc import Sequence

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Text
from uqcore.present.view import View
from uqcore.stats.conformal.scores import SCORES

_HEADS = {
    "none": "its probabilities were left as they were",
    "temperature": "its logits were divided by a temperature",
    "label-smoothing": "it was fitted with label smoothing",
    "weight-decay": "the strength of its penalty was tuned",
}


def methods(views: Sequence[View]) -> list[Block]:
    first = views[0]
    paragraphs = [_roles(first), *map(_model, views), _sets(first), _ranges(first)]
    return [Text(paragraph) for paragraph in paragraphs]


def _roles(view: View) -> str:
    info = view.info
    if info.origin.get("kind") == "validation":
        return (
            "The model was fitted in another study. The calibration cases set the threshold of "
            "the sets, and the test cases, from the new site, measure them and the metrics."
        )
    split = (
        "The source's own split was kept" if info.official_split else "Cases were split at random"
    )
    return (
        f"{split}. Models were fitted on the train cases and tuned on the tune cases. The rest "
        f"were held out and halved at random (seed {info.seed}): the calibration half sets the "
        "threshold of the sets, and the test half measures them."
    )


def _model(view: View) -> str:
    info, head = view.info, view.sets.head
    if info.model:
        title = info.model.title or info.backbone
        source = f"logistic regression on the frozen features of “{title}”"
    else:
        source = "a classifier made from imported features or outputs"
    chosen = ", ".join(f"{name} = {value:.3g}" for name, value in head.parameters.items())
    how = _HEADS.get(view.calibration, f"it was calibrated by {view.calibration}")
    best = " Of this backbone's heads, it had the lowest NLL on the tune cases."
    return f"{view.name}: {source}; {how}{f' ({chosen})' * bool(chosen)}." + best * (
        view.calibration == info.recommended and len(view.study.tune) > 0
    )


def _sets(view: View) -> str:
    info, set_options, alpha = view.info, view.set_options, float(view.alphas[0])
    sentences = [
        f"Prediction sets come from split conformal prediction at α = {alpha:g}, which aims at "
        f"{say.aim(alpha)}% coverage.",
        SCORES[set_options.method].description,
        "Each class is calibrated apart." * set_options.per_class,
        *(
            f"{name} is held to α = {min(level, alpha):g}."
            for name, level in set_options.must_not_miss
        ),
        f"Each subgroup of '{set_options.calibrate_by}' is calibrated apart."
        * bool(set_options.calibrate_by),
        "Each patient counts once, however many images they gave."
        if info.unit == "patient"
        else "Each image counts as one independent case.",
    ]
    return " ".join(filter(None, sentences))


def _ranges(view: View) -> str:
    resamples = len(view.sets.head.replicates["nll"])
    return (
        "A “likely” range is a 95% interval. Metrics count the held-out images, and their "
        f"intervals come from {resamples:,} bootstrap resamples of {view.info.unit}s."
    )
