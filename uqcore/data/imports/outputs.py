"""A model's logits or probabilities: which column is which class, and whether they can be."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.source import class_key, natural_order
from uqcore.errors import UserError, listing
from uqcore.stats.arrays import Floats, Ints

KINDS = ("logits", "probabilities")
_HINTS = {"logits": "logit", "probabilities": "prob"}
_SUM_TOLERANCE = 0.03
"""Leaves room for probabilities rounded to two decimals."""


@dataclass(frozen=True)
class OutputColumns:
    """The column of each class's output."""

    by_class: dict[str, str]
    """Of two classes, one alone may have a column. A class that no row has may have one too."""
    note: str
    by_position: bool = False
    """Whether only their order says which class each column is."""


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[^\W\d])(?=\d)", " ", name.casefold())
    return " " + re.sub(r"[\s_:.\-/()\[\]]+", " ", spaced).strip() + " "


def match_columns(
    table: NumberTable, numeric: Sequence[str], classes: Sequence[str], kind: str
) -> OutputColumns:
    """Matches outputs to classes: by the file's list of classes, by name, or else by order."""
    if table.class_names:
        stated = _by_stated_classes(table, classes)
        return OutputColumns(stated, f"Outputs, matched by the file's classes: {_pairs(stated)}.")
    # An export starts with training rows, whose outputs are empty.
    blank = [n for n in table.headings if (table.head[n] == "").all() and not table.matrix]
    usable = {*numeric, *blank}
    columns = [n for n in table.headings if n in usable and not n.startswith("p_value:")]
    if named := _by_name(columns, classes, kind):
        return OutputColumns(named, f"Outputs, matched by name: {_pairs(named)}.")
    columns = [name for name in columns if name in numeric] or columns
    hinted = [name for name in columns if _HINTS[kind] in name.casefold()]
    columns = hinted or columns
    classes_named = [_class_in(name, classes) for name in columns]
    if len(columns) == 1 and len(classes) == 2:
        named_class = None if table.matrix else classes_named[0]
        single = {named_class or classes[1]: columns[0]}
        note = f"One output for two classes, read as {_pairs(single)}."
        return OutputColumns(single, note, by_position=not named_class)
    pairs = zip(classes_named, classes, strict=False)
    misplaced = any(named and not named.isdigit() and named != name for named, name in pairs)
    if len(columns) != len(classes) or misplaced:
        raise UserError(
            f"Cannot match the {len(columns)} numeric columns of {table.title} "
            f"({listing(columns)}) to its {len(classes)} classes ({listing(classes)}). Name each "
            f"after its class, as in '{_HINTS[kind]}_{classes[0]}'."
        )
    ordered = dict(zip(classes, columns, strict=True))
    return OutputColumns(
        ordered,
        f"The outputs are not named after the classes, so they are matched by order: "
        f"{_pairs(ordered)}. If that is wrong, name each column after its class.",
        by_position=True,
    )


def _by_stated_classes(table: NumberTable, classes: Sequence[str]) -> dict[str, str]:
    """The column of each class, for a file that lists the classes of its matrix."""
    spelling = {class_key(name): name for name in classes}
    stated = [spelling.get(class_key(name), name) for name in table.class_names]
    if len(stated) == len(classes) and not set(classes) & set(stated):
        if set(stated) == {str(code) for code in range(len(classes))}:
            stated = [classes[int(code)] for code in stated]
        elif all(name.isdigit() for name in classes):
            stated = sorted(classes, key=natural_order)
    columns_are = stated[1:] if (len(table.matrix), len(stated)) == (1, 2) else stated
    if len(set(columns_are)) != len(table.matrix) or len(set(stated)) != len(stated):
        raise UserError(
            f"{table.title} lists the classes {listing(table.class_names)}, and has "
            f"{len(table.matrix)} outputs for each case. List one class for each, in their order."
        )
    if missing := [name for name in classes if name not in stated]:
        raise UserError(
            f"{table.title} has no output for {listing(missing)}: its classes are "
            f"{listing(table.class_names)}. Spell them as the labels do ({listing(classes)})."
        )
    return dict(zip(columns_are, table.matrix, strict=True))


def _pairs(by_class: dict[str, str]) -> str:
    return listing((f"'{column}' for {name}" for name, column in by_class.items()), 8)


def _class_in(column: str, classes: Sequence[str]) -> str | None:
    return max((name for name in classes if _words(name) in _words(column)), key=len, default=None)


def _by_name(columns: Sequence[str], classes: Sequence[str], kind: str) -> dict[str, str]:
    """Columns that put every class's name between the same words, such as 'prob_' and nothing."""
    families: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    spelt = {name: _words(name) for name in classes}
    for column in columns:
        words = _words(column)
        for name, class_words in spelt.items():
            before, match, after = words.rpartition(class_words)
            if match:
                families[before, after][name] = column
    whole = {k: names for k, names in families.items() if len(set(names.values())) == len(classes)}
    whole = {k: names for k, names in whole.items() if _HINTS[kind] in "".join(k)} or whole
    if len(whole) > 1:
        examples = listing(names[classes[0]] for names in whole.values())
        raise UserError(f"Several sets of columns may be the outputs ({examples}). Keep one.")
    if not whole:
        return {}
    [family] = whole.values()
    # Leaving out the column of a class with no cases would inflate all the others.
    before, match, after = family[classes[0]].rpartition(classes[0])
    if match and (before or after):
        for column in columns:
            sibling = column.startswith(before) and column.endswith(after)
            if sibling and column not in family.values():
                family.setdefault(column.removeprefix(before).removesuffix(after), column)
    return family


def read_logits(
    table: NumberTable, columns: OutputColumns, classes: Sequence[str], kind: str, rows: Ints
) -> Floats:
    """The logits of these rows, in their order. A row with no output at all is NaN throughout."""
    names = [columns.by_class[name] for name in classes if name in columns.by_class]
    parts = list(table.numbers(names, rows))
    places = np.searchsorted(np.concatenate([numbers for numbers, _ in parts]), rows)
    values = np.concatenate([block for _, block in parts])[places]
    has_output = ~np.isnan(values).all(axis=1)
    if not has_output.any():
        raise UserError(f"{table.title} has no outputs for any held-out case in {listing(names)}.")
    if kind == "logits":
        bad = np.isnan(values) | (values == np.inf) | (values == -np.inf).all(axis=1)[:, None]
        remedy = "A logit is a number. Mend or remove the row."
    else:
        bad = ~((values >= 0) & (values <= 1 + 1e-6))
        remedy = "A probability lies between 0 and 1. For logits, give --outputs logits."
    if (faults := np.argwhere(bad & has_output[:, None])).size:
        raise table.refuse_cell(int(rows[faults[0, 0]]), names[faults[0, 1]], remedy)
    if len(names) > 1:
        _check_sums(values[has_output], rows[has_output], kind, table.title)
    else:
        rest = values * 0 if kind == "logits" else 1 - np.minimum(values, 1)
        values = np.hstack([values, rest] if classes[0] in columns.by_class else [rest, values])
    with np.errstate(divide="ignore"):
        return values if kind == "logits" else np.log(values)


def sum_to_one(values: Floats) -> bool:
    return bool((values >= 0).all() and (abs(values.sum(axis=1) - 1) <= _SUM_TOLERANCE).all())


def _check_sums(values: Floats, rows: Ints, kind: str, title: str) -> None:
    if kind == "logits" and sum_to_one(values):
        raise UserError(
            f"Every row of {title} is positive and sums to 1, as probabilities do and logits do "
            "not. Give --outputs probabilities."
        )
    if kind == "probabilities" and not sum_to_one(values):
        sums = values.sum(axis=1)
        worst = int(abs(sums - 1).argmax())
        raise UserError(
            f"The probabilities in row {rows[worst]} of {title} sum to {sums[worst]:.4g}, not 1. "
            "Give a column for every class. For logits, give --outputs logits."
        )
