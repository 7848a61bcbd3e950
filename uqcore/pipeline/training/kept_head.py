"""`--keep-head`: a trained model's own classifier in place of the probes."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.optimize import linear_sum_assignment

from uqcore.backbones.loading.weights import Model
from uqcore.data.source import Source
from uqcore.data.spelling import class_key
from uqcore.errors import UserError, listing
from uqcore.pipeline.training.assembly import label_matrix
from uqcore.pipeline.training.scoring import in_role
from uqcore.stats.arrays import Ints, Targets
from uqcore.stats.linear import Linear
from uqcore.store.shards import Shards

if TYPE_CHECKING:
    from uqcore.fitting.recipes import Calibrated, Problem

_RECIPES = ("none", "temperature")
"""The others fit the layer again."""
_STANDARD_ERRORS = 3
_MAX_ORDER_CASES = 2000


def kept_head(model: Model, source: Source) -> Linear | None:
    """The model's classifier with its outputs in the source's order, if the run keeps it."""
    name, stated = model.backbone.name, model.backbone.head_classes
    if not stated:
        return None
    outputs = [class_key(each) for each in stated]
    if sorted(outputs) != sorted(map(class_key, source.classes)):
        raise UserError(
            f"--keep-head lists {listing(stated)}, and the classes of '{source.name}' are "
            f"{listing(source.classes)}. List each of these once, in the order of the outputs."
        )
    from uqcore.backbones.loading.classifier import checkpoint_classifier  # It imports torch.

    classifier = (
        checkpoint_classifier(model.backbone, model.file) if model.file else model.classifier
    )
    assert classifier is not None
    weights, bias, link = classifier.weights, classifier.bias, classifier.link
    if len(bias) == 1 and len(stated) == 2 and source.task.link == "softmax" != link:
        # One logit is the log-odds of the second class.
        weights, bias, link = np.vstack([0 * weights, weights]), np.append(0.0, bias), ""
    if len(bias) != len(stated):
        raise UserError(
            f"The classifier of {name} has {len(bias)} outputs, and --keep-head lists "
            f"{len(stated)} classes. Leave it out to fit probes on the model's features."
        )
    if link not in ("", source.task.link):
        raise UserError(
            f"{name} ends in a {link}, and the labels of '{source.name}' need a "
            f"{source.task.link}. Leave --keep-head out to fit probes on its features."
        )
    rows = [outputs.index(class_key(each)) for each in source.classes]
    return Linear(weights[rows], bias[rows])


def calibrate_kept_head(
    head: Linear, source: Source, shards: Shards
) -> tuple[dict[str, "Calibrated"], "Problem"]:
    """The head as it is and with a temperature, and the problem that ranks the two."""
    from uqcore.fitting.recipes import RECIPES, Problem  # Applying a study loads no fitting code.

    hashes, targets, tune = source.cases["hash"], label_matrix(source), in_role(source, "tune")
    inputs = shards.vectors(hashes[tune].tolist())
    problem = Problem(lambda *_, **__: head, inputs, targets[tune], source.task)
    calibrated = {name: RECIPES[name](problem) for name in _RECIPES}
    if source.task.link == "softmax":
        rows = np.flatnonzero(in_role(source, "train", "tune"))
        rows = rows[:: 1 + len(rows) // _MAX_ORDER_CASES]
        predicted = head.logits(shards.vectors(hashes.iloc[rows].tolist())).argmax(axis=1)
        warning = _doubt_about_order(predicted, targets[rows], source.classes)
        calibrated["none"] = replace(calibrated["none"], warning=warning)
    return calibrated, problem


def _doubt_about_order(predicted: Ints, targets: Targets, classes: tuple[str, ...]) -> str | None:
    """A warning if another order of the classes is right on clearly more cases, by a sign test."""
    true, confusion = targets.argmax(axis=1), np.zeros((len(classes), len(classes)))
    np.add.at(confusion, (predicted, true), 1)
    _, meant = linear_sum_assignment(confusion, maximize=True)
    as_stated, reordered = predicted == true, meant[predicted] == true
    gain = reordered.sum() - as_stated.sum()
    if gain <= _STANDARD_ERRORS * np.sqrt((reordered != as_stated).sum()):
        return None
    swaps = (f"{classes[k]} as {classes[other]}" for k, other in enumerate(meant) if k != other)
    return (
        f"The order in --keep-head may be wrong. The model is right on {as_stated.mean():.0%} of "
        f"the training and tuning images, and would be on {reordered.mean():.0%} if read with "
        f"{listing(swaps)}."
    )
