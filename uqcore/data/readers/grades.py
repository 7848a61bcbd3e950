"""Classes that are grades, in the order that the user gives."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from uqcore.data.source import Source
from uqcore.data.spelling import class_key
from uqcore.errors import UserError, listing
from uqcore.tasks import GRADES_TASK


def in_grade_order(source: Source, order: Sequence[str]) -> Source:
    """The source with grades for classes. `order` names each once, from the lowest."""
    if source.task.multi_label:
        raise UserError(f"{source.name} has findings, which are not grades. Drop --order.")
    classes = grade_order(source.classes, order)
    place = [classes.index(name) for name in source.classes]
    labels = source.cases["labels"].map(lambda old: tuple(sorted(place[label] for label in old)))
    return replace(
        source, classes=classes, cases=source.cases.assign(labels=labels), task=GRADES_TASK
    )


def grade_order(classes: Sequence[str], order: Sequence[str]) -> tuple[str, ...]:
    """The classes as `order` lists them. A name that --order split at its comma is rejoined."""
    by_key = {class_key(name): name for name in classes}
    if sorted(map(class_key, order)) == sorted(by_key):
        return tuple(by_key[class_key(name)] for name in order)
    has_commas = any("," in name for name in classes)
    readings = list(islice(_readings(_parts(",".join(order)), classes), 2)) if has_commas else []
    if len(readings) > 1:
        raise UserError(
            f"The commas in the classes' names let the grade order ({listing(order, 40)}) be read "
            "in two ways. Rename a class, or give `order` as a list in Python."
        )
    if not readings:
        raise UserError(
            f"The grade order ({listing(order, 40)}) must name each class once, from the lowest "
            f"grade to the highest. The classes are: {listing(classes, 40)}."
        )
    return readings[0]


def _parts(text: str) -> list[str]:
    return [class_key(part) for part in text.split(",")]


def _readings(parts: list[str], classes: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """Each order of the classes that gives these parts when it is split at every comma."""
    if not parts and not classes:
        yield ()
    for name in classes:
        start = _parts(name)
        if parts[: len(start)] == start:
            others = [other for other in classes if other != name]
            yield from ((name, *rest) for rest in _readings(parts[len(start) :], others))
