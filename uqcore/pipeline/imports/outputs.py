"""A model's finished outputs: which cases may be used, and each one's logits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from uqcore.data.images.hashes import content_hash
from uqcore.data.imports.column_roles import DescribedRows
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.imports.output_columns import (
    Naming,
    OutputColumns,
    match_columns,
    naming_of,
    namings_before,
)
from uqcore.data.imports.outputs import read_logits
from uqcore.data.source import TRAINED_ON, Source
from uqcore.data.spelling import class_key, natural_order
from uqcore.data.splits import fold_count, has_held_out_split
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.pipeline.training.seen_cases import (
    possible_leak_error,
    stated_unseen_note,
    trained_on_folds_error,
    tuned_on_training_warning,
)
from uqcore.store.records import POOL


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
        if fold_count(cases) and maybe_trained.any():
            raise trained_on_folds_error(model, source.name)
        at_risk = (maybe_trained & (cases["role"] == "tune") & (cases["row"] > 0)).any()
        return source.warn(tuned_on_training_warning(model)) if at_risk else source
    return without_train_rows(source, trained)


def without_train_rows(source: Source, trained: "pd.Series[bool]") -> Source:
    if trained.all():
        raise UserError("Every row is in the train split. Add outputs for held-out cases.")
    if trained.any():
        source = _with_note(source, f"The {trained.sum()} rows of the train split are not used.")
    unused = source.unused | {TRAINED_ON: int(trained.sum())}
    return replace(source, cases=source.cases[~trained], unused=unused)


def read(
    source: Source,
    table: NumberTable,
    described: DescribedRows,
    written: Sequence[str],
    kind: str,
) -> tuple[Source, pd.DataFrame]:
    """The source with the hash of each case's `numbers`, and the logits by row.

    `written` is the classes before `--rename`. A table that joins a data set has none.
    """
    joins = "role" in source.cases
    namings = _namings(source, described, written)
    columns = match_columns(table, described, namings, source.task, kind)
    if joins or source.task.ordered:
        require_classes(source.name, source, table, described, columns)
    elif source.task.multi_label:
        source = _with_findings_among(columns.classes, source, table.title)
    else:
        source = replace(source, classes=tuple(dict.fromkeys([*source.classes, *columns.classes])))
    return read_columns(source, table, described, columns, kind)


def _namings(source: Source, described: DescribedRows, written: Sequence[str]) -> list[Naming]:
    """The outputs may be for the classes as written, with those left out, or as renamed."""
    classes, rename = source.classes, described.options.rename
    if not written:
        return namings_before(classes, rename)
    kept = written if rename else classes
    unchosen = [] if source.task.multi_label else sorted(described.unchosen_labels)
    whole = {class_key(name): name for name in [*unchosen, *written]}.values()
    lists = [kept, sorted(whole, key=natural_order)] if described.options.where else [kept]
    return [
        *(naming_of(names, classes, rename) for names in lists),
        naming_of(classes, classes, {}),
    ]


def _with_findings_among(names: Sequence[str], source: Source, title: str) -> Source:
    """The source without the findings that the model has no output for."""
    kept = [name for name in source.classes if name in names]
    if lacking := [name for name in source.classes if name not in kept]:
        summary = f"{title} has no output for {listing(lacking)}, so the study leaves that out"
        remedy = "If it has, under another name, pair them with --rename."
        source = source.warn(Notice("no-output", summary, remedy, option="rename"))
    return source.relabelled(kept, {name: name for name in kept})


def read_columns(
    source: Source, table: NumberTable, described: DescribedRows, columns: OutputColumns, kind: str
) -> tuple[Source, pd.DataFrame]:
    """As `read`, with the columns already matched to the classes."""
    cases, joins = source.cases, "role" in source.cases
    wanted = (cases["row"] > 0) & (cases["role"] != "train" if joins else True)
    rows = cases["row"][wanted].to_numpy()
    if not rows.size:
        raise UserError(f"{table.title} has only training cases of '{source.name}'. Add the rest.")
    logits = pd.DataFrame(read_logits(table, columns, source, kind, rows), rows).dropna()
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
    if unsure and not described.options.rename and labels & set(map(class_key, classes)):
        raise UserError(
            f"The outputs of {table.title} may be in the order of its sorted labels "
            f"({listing(in_sorted_order)}) or in that of '{dataset}' ({listing(classes)}). Name "
            "each column after its class or, in an .npz file, list them in an array 'classes'."
        )
    if lacking := [name for name in classes if name not in columns.classes]:
        raise UserError(
            f"{table.title} has no output for {listing(lacking)}, which '{dataset}' has. Name "
            f"each column after its {source.task.terms.kind}."
        )
    # One finding's output does not depend on another's.
    extra = [name for name in columns.classes if name not in classes]
    if extra and not source.task.multi_label:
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
