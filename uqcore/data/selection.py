"""Choosing rows with `--where`, and renaming or merging classes with `--rename`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import groupby

import pandas as pd

from uqcore.data.conditions import Condition, value_key, where_error
from uqcore.data.limits import check_classes
from uqcore.data.read_options import ReadOptions
from uqcore.data.source import Source, Step
from uqcore.data.spelling import alphanumeric_key, class_key, natural_order, unify_spelling
from uqcore.data.tables.marks import PRESENT
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.tasks import CLASSES_TASK, Task

_LABEL_NAMES = ("label", "labels", "class", "finding", "findings", "grade")


def rows_chosen(
    table: pd.DataFrame, where: Sequence[str], title: str
) -> tuple[pd.DataFrame, list[Step]]:
    """The rows that meet the conditions on the table's columns. `selected` sees to the others."""
    columns = {}
    for condition in map(Condition.parse, where):
        if name := condition.column_among(table.columns):
            columns[condition] = table[name]
        elif _is_misspelt(condition.column, list(table.columns)):
            raise unknown_column(condition, title, list(table.columns))
    kept, steps = _meeting(columns, table.index, "row")
    return table[kept] if steps else table, steps


def selected(source: Source, options: ReadOptions) -> Source:
    """The source after the conditions that no table has applied, and then the renames."""
    source = renamed(cases_chosen(source, options.where), options.rename)
    check_class_count(source)
    return source


def check_class_count(source: Source) -> None:
    check_classes(len(source.classes))
    if source.steps and len(source.classes) < (1 if source.task.multi_label else 2):
        raise too_few_left(source.steps, source.classes, source.task)


def too_few_left(steps: Sequence[Step], classes: Sequence[str], task: Task) -> UserError:
    """The error that blames the last step that changed anything."""
    option = next((step for step in reversed(steps) if step.count), steps[-1]).option
    summary = f"--{option} leaves too few {task.terms.kinds} ({listing(classes) or 'none'})"
    remedy = "A classifier needs two answers to choose from."
    return UserError(Notice("one-class", summary, remedy, option=option))


def labels_chosen(labels: "pd.Series[str]", options: ReadOptions) -> "pd.Series[str]":
    """The labels that the conditions on the class will keep, under their new names."""
    on_class = (c for c in map(Condition.parse, options.where) if c.column_among(_LABEL_NAMES))
    kept, _ = _meeting(dict.fromkeys(on_class, labels.rename("label")), labels.index, "case")
    return renamed_labels(labels, options.rename)[0][kept]


def cases_chosen(source: Source, where: Sequence[str]) -> Source:
    """The cases that meet the conditions not yet applied, without any class that they empty."""
    applied = {step.rule for step in source.steps if step.option == "where"}
    conditions = [each for each in map(Condition.parse, where) if each.text not in applied]
    if not conditions:
        return source
    cases = source.cases
    kept, steps = _meeting({each: _cells(each, source) for each in conditions}, cases.index, "case")
    emptied = set().union(*cases["labels"]) - set().union(*cases["labels"][kept])
    classes = [name for k, name in enumerate(source.classes) if k not in emptied]
    source = replace(source, cases=cases[kept]).with_steps(steps)
    return source.relabelled(classes, {name: name for name in classes})


def _cells(condition: Condition, source: Source) -> "pd.Series[str]":
    """The column that a condition names: one of the table's, or a field that every case has."""
    cases = source.cases
    if name := condition.column_among(source.columns.columns):
        return source.columns[name].reindex(cases.index)
    if condition.column_among(_LABEL_NAMES):
        texts = {
            codes: "|".join(source.classes[k] for k in codes) for codes in set(cases["labels"])
        }
        return cases["labels"].map(texts.__getitem__).rename("label")
    fields = [name for name in ("image", "patient", "split") if (cases[name] != "").any()]
    if name := condition.column_among(fields):
        return cases[name]
    raise unknown_column(condition, source.name, [*source.columns.columns, "label", *fields])


def _is_misspelt(name: str, headings: Sequence[str]) -> bool:
    """Whether a name is so near a heading that the reader's own errors would only mislead."""
    key = alphanumeric_key(name)
    near = get_close_matches(key, list(map(alphanumeric_key, headings)), cutoff=0.85)
    return bool(near) and key not in (*_LABEL_NAMES, "image", "patient", "split")


def unknown_column(condition: Condition, title: str, headings: Sequence[str]) -> UserError:
    summary = f"{title} has no column '{condition.column}' for --where"
    return where_error(
        "unknown-column", summary, f"It has: {listing(dict.fromkeys(headings), 40)}."
    )


def _meeting(
    columns: Mapping[Condition, "pd.Series[str]"], index: pd.Index, unit: str
) -> tuple["pd.Series[bool]", list[Step]]:
    """Which rows meet every condition, and how many each removed of those still there."""
    kept, steps = pd.Series(True, index), []
    for condition, cells in columns.items():
        meets = condition.met_by(cells)
        steps.append(Step("where", condition.text, int((kept & ~meets).sum()), unit))
        kept &= meets
        if not kept.any():
            rules = " and ".join(f"'{step.rule}'" for step in steps)
            remedy = (
                f"A {unit} must meet every --where. To keep several values of one column, list "
                "them, as in view=PA,AP."
            )
            raise where_error("nothing-left", f"No {unit} meets {rules}", remedy)
    return kept, steps


def new_names(classes: Sequence[str], rename: Mapping[str, str]) -> dict[str, str]:
    """Each class's new name. Renames apply at once to the old names, so A=B with B=A swaps."""
    names, asked = {name: name for name in classes}, dict[str, str]()
    spelling: dict[str, str] = {}
    for old, new in rename.items():
        matches = [name for name in classes if class_key(name) == class_key(old)]
        matches = matches or [name for name in classes if value_key(name) == value_key(old)]
        if not matches:
            summary = f"There is no class '{old}' to rename"
            remedy = f"--rename takes the names as they were read: {listing(classes, 40)}."
            raise UserError(Notice("unknown-class", summary, remedy, option="rename"))
        if not new.strip():
            summary = f"--rename {old}= gives no new name"
            remedy = f"To leave the class out, give --where 'label!={old}'."
            raise UserError(Notice("bad-rename", summary, remedy, option="rename"))
        spelling.setdefault(class_key(new), " ".join(new.split()))
        for name in matches:
            if class_key(asked.setdefault(name, new)) != class_key(new):
                summary = f"'{name}' is renamed twice: to '{asked[name]}' and to '{new}'"
                raise UserError(Notice("bad-rename", summary, "Keep one.", option="rename"))
    # A class that is merged into, and not itself renamed, keeps its spelling.
    spelling |= {class_key(name): name for name in classes if name not in asked}
    return names | {name: spelling[class_key(new)] for name, new in asked.items()}


def renamed(source: Source, rename: Mapping[str, str]) -> Source:
    """The source with its classes renamed, unless its reader did that. Namesakes become one."""
    if not rename or any(step.option == "rename" for step in source.steps):
        return source
    names, task = new_names(source.classes, rename), source.task
    classes = list(dict.fromkeys(names.values()))
    if task.ordered and len(classes) < len(list(groupby(names.values()))):
        task = CLASSES_TASK  # Grades that were not neighbours are merged.
    if not task.ordered and list(source.classes) == sorted(source.classes, key=natural_order):
        classes.sort(key=natural_order)  # As if the files had held the new names.
    counts = Counter(source.classes[k] for labels in source.cases["labels"] for k in labels)
    steps = _moves(names, counts, "case")
    return replace(source.relabelled(classes, names), task=task).with_steps(steps)


def renamed_labels(
    labels: "pd.Series[str]", rename: Mapping[str, str]
) -> tuple["pd.Series[str]", list[Step]]:
    """A table's classes, renamed before an image's rows are compared: they may then agree."""
    if not rename:
        return labels, []
    labels = pd.Series(unify_spelling(labels), labels.index)
    names = new_names(sorted(set(labels) - {""}, key=natural_order), rename)
    return labels.map(names | {"": ""}), _moves(names, Counter(labels), "row")


def renamed_marks(
    marks: pd.DataFrame, rename: Mapping[str, str]
) -> tuple[pd.DataFrame, list[Step]]:
    """As `renamed_labels`, for a column of marks for each finding."""
    names, merged = new_names(list(marks.columns), rename), {}
    for name in sorted(set(names.values()), key=natural_order):
        parts = marks[[old for old in names if names[old] == name]]
        merged[name] = parts.min(axis=1).mask((parts == PRESENT).any(axis=1), PRESENT)
    counts = Counter({name: int((marks[name] == PRESENT).sum()) for name in names})
    return pd.DataFrame(merged), _moves(names, counts, "row")


def _moves(names: Mapping[str, str], counts: Counter[str], unit: str) -> list[Step]:
    changed = ((old, new) for old, new in names.items() if old != new)
    return [Step("rename", f"{old}={new}", counts[old], unit) for old, new in changed]
