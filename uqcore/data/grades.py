"""Classes that are grades, in the order that the user gives."""

from collections.abc import Sequence
from dataclasses import replace

from uqcore.data.source import Source
from uqcore.errors import UserError, listing


def in_grade_order(source: Source, order: Sequence[str]) -> Source:
    """`order` names every class once, from the lowest grade to the highest."""
    if source.multi_label:
        raise UserError(f"{source.name} has findings, which are not grades. Drop --order.")
    wanted = [" ".join(name.split()).casefold() for name in order]
    present = [name.casefold() for name in source.classes]
    if sorted(wanted) != sorted(present):
        raise UserError(
            f"The grade order ({listing(order, 40)}) must name each class once, from the lowest "
            f"grade to the highest. The classes are: {listing(source.classes, 40)}."
        )
    place = [wanted.index(name) for name in present]
    labels = source.cases["labels"].map(lambda old: tuple(sorted(place[label] for label in old)))
    classes = tuple(source.classes[present.index(name)] for name in wanted)
    return replace(source, classes=classes, cases=source.cases.assign(labels=labels), ordered=True)
