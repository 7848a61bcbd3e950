"""`uqcore.from_arrays`: a study of outputs or features that are already in memory."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from uqcore.api.array_cells import as_class_names, as_findings, as_matrix, as_texts
from uqcore.api.study import Study
from uqcore.data.imports.memory_table import MemoryTable
from uqcore.data.spelling import class_key, natural_order
from uqcore.data.tables.columns import NO_COLUMN
from uqcore.errors import UserError, listing
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.options import FilePath
from uqcore.pipeline.run import run_studies

_REMEDIES = {
    "unseen": "Give split= (train, val or test for each case), or unseen=True to state that it "
    "saw none of them.",
    "replace": "Give replace=True to overwrite it, or choose another name.",
    "uncertain": "Give uncertain='ignore' to leave each out of fitting and of the figures, or "
    "'present' or 'absent' to count it so.",
}
"""By the option that mends an error, in place of the command line's words."""


def from_arrays(
    name: str,
    labels: ArrayLike | None = None,
    *,
    logits: ArrayLike | None = None,
    probabilities: ArrayLike | None = None,
    features: ArrayLike | None = None,
    classes: ArrayLike | None = None,
    patients: ArrayLike | None = None,
    images: ArrayLike | Sequence[FilePath] | None = None,
    split: ArrayLike | None = None,
    unseen: bool = False,
    cache: FilePath | None = None,
    **options: Any,
) -> Study:
    """Stores the study of a model's `logits`, `probabilities` or `features`, one row a case.

    Each may be a NumPy array, a list, a pandas object or a torch tensor, and rows pair by position.
    `labels` are class names or positions in `classes`, which also names the outputs in order.
    For findings they are a matrix of 1 and 0, with NaN or -1 where uncertain, or lists of names.
    `images` are ids or paths. `options` are keywords of `run`, such as `backbone` or `replace`.
    """
    if not isinstance(name, str):
        raise UserError(f"The first argument is the data set's name, not a {type(name).__name__}.")
    matrices = {"logits": logits, "probabilities": probabilities, "features": features}
    kinds = [kind for kind, matrix in matrices.items() if matrix is not None]
    if len(kinds) != 1 or labels is None:
        raise UserError("Give labels=, and exactly one of logits=, probabilities= and features=.")
    if of_tables := [key for key in options if key == "outputs" or key.endswith("_column")]:
        raise UserError(
            f"`{of_tables[0]}` describes a table. Here the arrays go in logits=, probabilities= or "
            "features=, and in labels=, patients=, images= and split=."
        )
    [kind] = kinds
    class_names = [] if classes is None else as_class_names(classes)
    if (findings := as_findings(labels, class_names, bool(options.get("findings")))) is not None:
        labels, class_names = findings
        options["findings"] = True
    values, keys = as_matrix(kind, matrices[kind], class_names, findings is not None)
    fields = {"label": labels, "patient": patients, "image": images, "split": split}
    texts = {}
    for column, argument in zip(fields, ("labels", "patients", "images", "split"), strict=True):
        if fields[column] is not None:
            texts[column] = as_texts(argument, fields[column])
            if len(texts[column]) != len(values):
                counts = f"{len(texts[column])} entries, and `{kind}` has {len(values)} rows"
                raise UserError(f"`{argument}` has {counts}. Give one for each case.")
    if "" in texts["label"]:
        raise UserError(f"labels[{texts['label'].index('')}] is missing. Leave that case out.")
    if not class_names and kind != "features" and findings is None:
        # Positions name every output, even that of a class with no cases.
        positions = [str(k) for k in range(max(2, len(keys)))]
        class_names = positions if set(texts["label"]) <= set(positions) else []
        if not class_names and set(keys) <= set(positions):
            _refuse_two_orders(labels)
    if class_names and findings is None:
        texts["label"] = _positions(texts["label"], class_names)
    flags: dict[str, Any] = {f"{c}_column": c if c in texts else NO_COLUMN for c in fields}
    flags["outputs"] = None if kind == "features" else kind
    config = RunConfig("", name=name, unseen=unseen, cache=cache, **flags, **options)
    try:
        [study] = run_studies(config, MemoryTable(kind, values, keys, texts, class_names))
    except UserError as error:
        if remedy := _REMEDIES.get(error.notice.option):
            raise UserError(replace(error.notice, remedy=remedy)) from None
        raise
    return Study.of(study)


def _refuse_two_orders(labels: Any) -> None:
    """Unnamed outputs follow the sorted labels, but a model learns a categorical's own codes."""
    if isinstance(dtype := getattr(labels, "dtype", None), pd.CategoricalDtype):
        names = as_texts("labels", dtype.categories)
        if names != sorted(names, key=natural_order):
            raise UserError(
                f"The outputs may follow the labels' categories ({listing(names)}) or their "
                "sorted names. Give classes=, in the order of the outputs."
            )


def _positions(labels: list[str], classes: Sequence[str]) -> list[str]:
    """Each label's position in `classes`. Labels are names if all of them can be."""
    by_name = {class_key(name): str(k) for k, name in enumerate(classes)}
    names = {label: class_key(label) for label in set(labels)}
    if set(names.values()) <= set(by_name):
        return [by_name[names[label]] for label in labels]
    if set(names) <= set(by_name.values()):
        return labels
    known = {*by_name, *by_name.values()}
    strays = [label for label, name in names.items() if name not in known] or list(names)
    raise UserError(
        f"The labels {listing(sorted(strays), 5)} are not all among the classes "
        f"({listing(classes)}), nor their positions, from 0 to {len(classes) - 1}."
    )
