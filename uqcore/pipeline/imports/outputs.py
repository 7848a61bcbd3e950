"""A model's finished outputs as a study. Only a temperature is fitted, so no torch is needed."""

from dataclasses import replace

import numpy as np
import pandas as pd

from uqcore.data.images.decoding import content_hash
from uqcore.data.imports.column_roles import DescribedRows
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.imports.outputs import OutputColumns, match_columns, read_logits
from uqcore.data.source import Source, class_key, natural_order
from uqcore.data.splits import has_held_out_split
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.features import Features
from uqcore.pipeline.training.assembly import assemble, label_matrix
from uqcore.pipeline.training.dataset_run import (
    possible_leak_error,
    stated_unseen_note,
    tuned_on_training_warning,
)
from uqcore.pipeline.training.scoring import fit_warning, in_role, tuned_raps, with_metrics
from uqcore.stats.conformal.scores import Raps
from uqcore.stats.linear import Linear
from uqcore.stats.temperature import search_temperature
from uqcore.store.records import POOL, Head, StoredStudy

_MIN_LOG = float(np.log(np.finfo(np.float64).tiny))
"""Stands in for the log of zero when heads are ranked, since infinities would tie them."""
_NO_TUNING_OUTPUTS = Notice(
    "no-tuning-outputs",
    "There are no outputs for the tuning cases, so the temperature stays at 1, RAPS keeps its "
    "defaults, and this study is never the recommended one",
)


def _with_note(source: Source, note: str) -> Source:
    return replace(source, notes=(*source.notes, note))


def unseen_cases(source: Source, described: DescribedRows, model: str, unseen: bool) -> Source:
    """The source, checked so that no case which the model trained on is held out."""
    cases = source.cases
    stated = cases["row"].map(described.rows["split"]).fillna("")
    trained = stated == "train"
    if unseen:
        source = _with_note(source, stated_unseen_note(model))
    elif not (has_held_out_split(source) or stated.isin(["val", "test"]).any()):
        raise possible_leak_error(model, source.name)
    patients = cases["patient"][trained & (cases["patient"] != "")]
    held_out = cases["role"].isin(POOL) if "role" in cases else ~trained
    if (seen := cases["image"][trained & held_out]).size:
        raise UserError(
            f"{len(seen)} held-out cases of '{source.name}' are in the table's train split: "
            f"{listing(seen, 5)}. Run the images again with the model's own split, or choose "
            "another --name."
        )
    if (shared := cases["patient"][held_out & cases["patient"].isin(patients)].unique()).size:
        summary = f"{len(shared)} held-out patients are also in the train split"
        consequence = f"The figures of {model} may be better than on new patients."
        source = source.warn(Notice.naming("patients-in-train", summary, shared, consequence))
    if "role" in cases:
        maybe_trained = trained | ((cases["split"] == "train") & (stated == "") & (not unseen))
        at_risk = (maybe_trained & (cases["role"] == "tune") & (cases["row"] > 0)).any()
        return source.warn(tuned_on_training_warning(model)) if at_risk else source
    return without_train_rows(source, trained)


def without_train_rows(source: Source, trained: "pd.Series[bool]") -> Source:
    if trained.all():
        raise UserError("Every row is in the train split. Add outputs for held-out cases.")
    if trained.any():
        source = _with_note(source, f"The {trained.sum()} rows of the train split are not used.")
    return replace(source, cases=source.cases[~trained])


def read(
    source: Source, table: NumberTable, described: DescribedRows, kind: str
) -> tuple[Source, pd.DataFrame]:
    """The source with the hash of each case's `numbers`, and the logits by row."""
    if source.task.multi_label:
        raise UserError(f"'{source.name}' is multi-label. Only features can be imported into it.")
    columns = match_columns(table, described.numbers, source.classes, kind)
    if "role" in source.cases or source.task.ordered:
        require_classes(source.name, source, table, described, columns)
    classes = tuple(dict.fromkeys([*source.classes, *columns.by_class]))
    return read_columns(replace(source, classes=classes), table, described, columns, kind)


def read_columns(
    source: Source, table: NumberTable, described: DescribedRows, columns: OutputColumns, kind: str
) -> tuple[Source, pd.DataFrame]:
    """As `read`, with the columns already matched to the classes."""
    cases, joins = source.cases, "role" in source.cases
    wanted = (cases["row"] > 0) & (cases["role"] != "train" if joins else True)
    rows = cases["row"][wanted].to_numpy()
    if not rows.size:
        raise UserError(f"{table.title} has only training cases of '{source.name}'. Add the rest.")
    logits = pd.DataFrame(read_logits(table, columns, source.classes, kind, rows), rows).dropna()
    values = np.ascontiguousarray(logits.to_numpy() + 0.0)
    hashes = pd.Series([content_hash(row.tobytes()) for row in values], logits.index)
    source = _with_note(source, f"The {kind} were imported from {table.title}. {columns.note}")
    source = replace(source, cases=cases.assign(numbers=cases["row"].map(hashes).fillna("")))
    return source if joins else _standalone_source(
        source, table, described, columns.by_class
    ), logits


def require_classes(
    dataset: str,
    source: Source,
    table: NumberTable,
    described: DescribedRows,
    columns: OutputColumns,
) -> None:
    """Refuses outputs for classes that a data set lacks, or unnamed ones whose order is unsure."""
    classes, in_sorted_order = source.classes, tuple(sorted(source.classes, key=natural_order))
    labels = set(map(class_key, described.rows["label"].unique()))
    unsure = columns.by_position and in_sorted_order != classes and not source.task.ordered
    if unsure and labels & set(map(class_key, classes)):
        raise UserError(
            f"The outputs of {table.title} may be in the order of its sorted labels "
            f"({listing(in_sorted_order)}) or in that of '{dataset}' ({listing(classes)}). Name "
            "each column after its class or, in an .npz file, list them in an array 'classes'."
        )
    if extra := [name for name in columns.by_class if name not in classes]:
        raise UserError(
            f"{table.title} has outputs for {listing(extra)}, which '{dataset}' has no "
            f"class for. Its classes are: {listing(classes)}."
        )


def _standalone_source(
    source: Source, table: NumberTable, described: DescribedRows, by_class: dict[str, str]
) -> Source:
    """The cases that have outputs, with the table's other numbers among their columns."""
    cases = source.cases
    empty = cases["numbers"] == ""
    # An export has no outputs for tuning cases. Any other gap could hide the hardest cases.
    excused = (cases["split"] == "val") & bool(empty[cases["split"] == "val"].all())
    if (gaps := cases["row"][empty & ~excused]).size:
        column = next(iter(by_class.values()))
        raise table.refuse_cell(int(gaps.min()), column, "Every held-out case needs its outputs.")
    if empty.any():
        source = _with_note(
            source, f"The {empty.sum()} val rows have no outputs, and are not used."
        )
    cases = cases[~empty]
    # Equal outputs are not identical images, so each is numbered, whatever the file's order.
    occurrences = cases.sort_values(["patient", "labels", "image"]).groupby("numbers").cumcount()
    columns = source.columns.drop(columns=list(by_class.values()), errors="ignore")
    spare = [n for n in described.numbers if n not in by_class.values() and "p_value:" not in n]
    if spare:
        columns = columns.join(table.texts(spare))
    return replace(source, cases=cases.assign(occurrence=occurrences), columns=columns)


def study_of(
    source: Source, logits: pd.DataFrame, features: Features, context: RunContext
) -> StoredStudy:
    """The study of these logits, as they are and with a temperature."""
    rows, tune = source.cases["row"], in_role(source, "tune")
    tune_logits = logits.reindex(rows[tune]).to_numpy()
    pool_logits = logits.loc[rows[in_role(source, *POOL)]].to_numpy()
    truth, can_tune = label_matrix(source)[tune], not np.isnan(tune_logits).any()
    if can_tune:
        temperature, fit_problem = search_temperature(tune_logits, truth.argmax(axis=1))
        warnings = [fit_warning(fit_problem)] if fit_problem else []
    else:
        temperature, warnings = 1.0, [_NO_TUNING_OUTPUTS]
    linears = {"none": Linear(), "temperature": Linear(temperature=temperature)}
    heads, tune_nll = {}, {}
    for name, linear in linears.items():
        tune_log_p = source.task.log_probabilities(linear.logits(tune_logits))
        raps = tuned_raps(source, context, tune_log_p) if can_tune else Raps()
        parameters = {"T": linear.temperature} if name == "temperature" else {}
        pool_log_p = source.task.log_probabilities(linear.logits(pool_logits))
        heads[name] = Head(linear, parameters, raps, tune_log_p, pool_log_p, {}, {})
        tune_nll[name] = source.task.mean_nll(np.fmax(tune_log_p, _MIN_LOG), truth)
    if ruled_out := np.isneginf(pool_logits[label_matrix(source)[in_role(source, *POOL)]]).sum():
        summary = (
            f"The true class has probability zero in {ruled_out} held-out cases, so the NLL is "
            "infinite"
        )
        remedy = "If the probabilities were rounded, import logits or more digits."
        warnings.append(Notice("zero-probability", summary, remedy))
    context.report(warnings=warnings)
    return assemble(
        source,
        features,
        context,
        heads=with_metrics(source, context, heads),
        neighbours=None,
        tune_nll=tune_nll,
        device="cpu",
        warnings=warnings,
    )
