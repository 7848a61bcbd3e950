"""Which column of a model's outputs is which class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from uqcore.data.conditions import value_key
from uqcore.data.imports.class_columns import HINTS, class_in, columns_by_name
from uqcore.data.imports.column_roles import DescribedRows, fractional_columns
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.spelling import class_key, natural_order
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.tasks import Task

Naming = dict[str, str]
"""The classes as the outputs may be named or ordered, each with its class in the study."""


@dataclass(frozen=True)
class OutputColumns:
    """The column of each class's output."""

    by_class: dict[str, str]
    """Of two classes, one alone may have a column. A class that no row has may have one too."""
    note: str
    by_position: bool = False
    """Whether only their order says which class each column is."""
    naming: Naming = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        """The study's classes that the outputs cover."""
        return list(dict.fromkeys(self.naming.values()))

    def parts_of(self, name: str) -> list[str]:
        """The model's classes that make up one of the study's."""
        return [part for part, merged in self.naming.items() if merged == name]


def naming_of(names: Sequence[str], classes: Sequence[str], rename: Mapping[str, str]) -> Naming:
    """Each name with what `rename` makes of it, spelt as in `classes`."""
    new = {value_key(old): name.strip() for old, name in rename.items()}
    spelling = {class_key(name): name for name in classes}
    renamed = {name: new.get(value_key(name), name) for name in names}
    return {old: spelling.get(class_key(name), name) for old, name in renamed.items()}


def namings_before(classes: Sequence[str], rename: Mapping[str, str]) -> list[Naming]:
    """What a stored study's classes may have been called before `rename`, and then themselves."""
    old = naming_of([name.strip() for name in rename], classes, rename)
    old = {name: new for name, new in old.items() if new in classes}
    others = [name for name in classes if class_key(name) not in map(class_key, old)]
    lists = [[*old, *(name for name in others if name not in old.values())], [*old, *others]]
    earlier = [naming_of(sorted(names, key=natural_order), classes, rename) for names in lists]
    return [*(earlier if old else []), dict(zip(classes, classes, strict=True))]


def match_columns(
    table: NumberTable, described: DescribedRows, namings: Sequence[Naming], task: Task, kind: str
) -> OutputColumns:
    """The naming that matches the most columns by name, or else the first that fits by order."""
    matches, errors = [], []
    for naming in namings:
        try:
            columns = _matched(table, described, list(naming), task, kind)
        except UserError as error:
            errors.append(error)
            continue
        covered = columns.by_class if task.multi_label else [*naming, *columns.by_class]
        rename = described.options.rename
        extras = naming_of([n for n in covered if n not in naming], list(naming.values()), rename)
        matches.append(replace(columns, naming={n: (naming | extras)[n] for n in covered}))
    if not matches:
        raise errors[0]
    best = max(matches, key=lambda each: 0 if each.by_position else len(each.by_class))
    if merged := [name for name in best.classes if len(best.parts_of(name)) > 1]:
        summed = "odds" if task.multi_label else "probabilities"
        return replace(best, note=f"{best.note} The {summed} are summed for {listing(merged)}.")
    return best


def _matched(
    table: NumberTable, described: DescribedRows, classes: Sequence[str], task: Task, kind: str
) -> OutputColumns:
    """Matches outputs to classes: by the file's list of classes, by name, or else by order."""
    numeric, flagged = described.numbers, bool(described.options.output_columns)
    if table.class_names:
        stated = _by_stated_classes(table, numeric, classes, task)
        return OutputColumns(stated, f"Outputs, matched by the file's classes: {_pairs(stated)}.")
    # An export starts with training rows, whose outputs are empty.
    blank = [n for n in table.headings if (table.head[n] == "").all() and not table.matrix]
    usable = {*numeric, *blank} - {*described.finding_columns}
    columns = [n for n in table.headings if n in usable and not n.startswith("p_value:")]
    columns = numeric if flagged else columns
    named = columns_by_name(columns, classes, kind, partial=task.multi_label)
    if named and (len(named) == len(columns) or not flagged):
        return OutputColumns(named, f"Outputs, matched by name: {_pairs(named)}.")
    if not flagged:
        columns = [name for name in columns if name in numeric] or columns
        columns = [name for name in columns if HINTS[kind] in name.casefold()] or columns
    classes_named = [class_in(name, classes) for name in columns]
    if len(columns) == 1 and len(classes) == 2 and not task.multi_label:
        named_class = None if table.matrix else classes_named[0]
        single = {named_class or classes[1]: columns[0]}
        note = f"One output for two classes, read as {_pairs(single)}."
        return OutputColumns(single, note, by_position=not named_class)
    pairs = zip(classes_named, classes, strict=False)
    misplaced = any(named and not named.isdigit() and named != name for named, name in pairs)
    if len(columns) != len(classes) or misplaced or not (flagged or _alike(table, columns)):
        summary = (
            f"Cannot match the {len(columns)} numeric columns of {table.title} "
            f"({listing(columns)}) to its {len(classes)} {task.terms.kinds} ({listing(classes)})"
        )
        remedy = (
            "Give the outputs' columns, in that order, with --output-column C[,C...]. Or name "
            f"each after its {task.terms.kind}, as in '{HINTS[kind]}_{classes[0]}'."
        )
        raise UserError(Notice("which-outputs", summary, remedy, option="output_column"))
    ordered = dict(zip(classes, columns, strict=True))
    return OutputColumns(
        ordered,
        f"The outputs are not named after the {task.terms.kinds}, so they are matched by order: "
        f"{_pairs(ordered)}. If that is wrong, name each column after its {task.terms.kind}.",
        by_position=True,
    )


def _alike(table: NumberTable, columns: Sequence[str]) -> bool:
    """Whether no column is an age or an epoch beside outputs: whole numbers, all above 1."""
    numbers, fractional = table.head_numbers, fractional_columns(table)
    counts = [n for n in columns if n in numbers and n not in fractional and numbers[n].min() > 1]
    return bool(table.matrix) or not (counts and fractional.intersection(columns))


def _by_stated_classes(
    table: NumberTable, matrix: Sequence[str], classes: Sequence[str], task: Task
) -> dict[str, str]:
    """The column of each class, for a file that lists the classes of its matrix."""
    spelling = {class_key(name): name for name in classes}
    stated = [spelling.get(class_key(name), name) for name in table.class_names]
    if len(stated) == len(classes) and not set(classes) & set(stated):
        if set(stated) == {str(code) for code in range(len(classes))}:
            stated = [classes[int(code)] for code in stated]
        elif all(name.isdigit() for name in classes):
            stated = sorted(classes, key=natural_order)
    one_for_two = (len(matrix), len(stated)) == (1, 2) and not task.multi_label
    columns_are = stated[1:] if one_for_two else stated
    if len(set(columns_are)) != len(matrix) or len(set(stated)) != len(stated):
        raise UserError(
            f"{table.title} lists the classes {listing(table.class_names)}, and has "
            f"{len(matrix)} outputs for each case. List one class for each, in their order."
        )
    if missing := [name for name in classes if name not in stated]:
        raise UserError(
            f"{table.title} has no output for {listing(missing)}: its classes are "
            f"{listing(table.class_names)}. Spell them as the labels do ({listing(classes)})."
        )
    return dict(zip(columns_are, matrix, strict=True))


def _pairs(by_class: dict[str, str]) -> str:
    return listing((f"'{column}' for {name}" for name, column in by_class.items()), 8)
