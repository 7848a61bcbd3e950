"""Telling folders that are named after patients or studies from folders that are classes."""

import re
from collections import Counter

import pandas as pd

from uqcore.data.limits import check_classes
from uqcore.data.spelling import alphanumeric_key, natural_order
from uqcore.data.tables.columns import NO_COLUMN
from uqcore.errors import UserError
from uqcore.notices import Notice

_NAMED_ID = re.compile(
    r"(patient|pat|pt|subject|subj|sub|participant|person|donor|case|study|series|exam|visit|slide"
    r"|specimen|accession|mrn|pid|id)(id|no|nr)?[a-z]?\d+[a-z\d]*|tcga[a-z\d]{6,}"
    r"|p(?!(16|21|27|40|53|57|63)$)\d{2,}"  # Those are stains.
)
_OPAQUE_ID = re.compile(r"\d+(\.\d+){4,}|(?=.*\d)(?=.*[a-f])[\da-f-]{8,}")  # A UID or a hash.
_CLASS_WORD = re.compile(r"class|label|grade|level|stage|type|cat|score|group|age|gleason|rads")
_MIN_NAMED, _MIN_SERIAL, _MIN_NUMBERED, _MIN_WORDED = 3, 8, 13, 20
"""The fewest folders that are taken for ids, as their names say less and less."""
_FEW_IMAGES, _NEARLY_ALL = 10, 0.8


def refuse_ids_as_classes(labels: "pd.Series[str]", splits: "pd.Series[str] | None" = None) -> None:
    """Stops if the folders that would be classes look like ids. `labels` has each image's."""
    check_classes(labels.nunique())  # No flag gets past this limit, so it is said first.
    if reason := _why_ids(labels, splits):
        names = sorted(set(labels), key=natural_order)
        summary = f"The {len(names):,} folders look like ids and not classes, as {reason}"
        remedy = (
            "Give a table with --labels, with a row for each image or each folder, or move the "
            "folders into one folder for each class. If they really are the classes, give "
            f"--label-column {NO_COLUMN}."
        )
        notice = Notice.naming("ids-as-classes", summary, names, remedy, option="labels")
        raise UserError(notice)


def numbered_class_warnings(labels: "pd.Series[str]") -> list[Notice]:
    """A warning for many classes that are only numbered, as patients with many tiles would be."""
    names = set(labels)
    if len(names) < _MIN_WORDED or not _are_numbered(list(names)):
        return []
    summary = f"The {len(names):,} numbered folders were read as classes"
    remedy = "If they are patients or slides, give a table with --labels."
    return [Notice("numbered-classes", summary, remedy, option="labels")]


def _why_ids(labels: "pd.Series[str]", splits: "pd.Series[str] | None") -> str:
    names = labels.unique().tolist()
    named = sum(
        bool(_NAMED_ID.fullmatch(alphanumeric_key(name)) or _OPAQUE_ID.fullmatch(name.casefold()))
        for name in names
    )
    if named >= max(_MIN_NAMED, _NEARLY_ALL * len(names)):
        return "they are named like patients or studies"
    # Classes recur in each split, and patients do not.
    if splits is not None and (splits.groupby(labels).nunique() > 1).mean() >= _NEARLY_ALL:
        return ""
    numbered = _are_numbered(names)
    many = len(names) >= (_MIN_NUMBERED if numbered else _MIN_WORDED)
    if many and len(labels) < _FEW_IMAGES * len(names):
        return f"they hold only {len(labels):,} images between them"
    if numbered and len(names) >= _MIN_SERIAL and _are_serial_numbers(names):
        return "their names are serial numbers"
    return ""


def _are_numbered(names: list[str]) -> bool:
    """Whether nearly all differ only in their digits, and are not called classes or grades."""
    shapes = Counter(re.sub(r"\d+", "0", name.casefold()) for name in names)
    [(shape, count)] = shapes.most_common(1)
    return "0" in shape and count >= _NEARLY_ALL * len(names) and not _CLASS_WORD.search(shape)


def _are_serial_numbers(names: list[str]) -> bool:
    """Whether the numbers are long ones, or follow letters as in H0012. Classes count from 0."""
    digits = [re.sub(r"\D", "", name) for name in names]
    long_numbers = sum(
        len(number.lstrip("0") if number == name else number) >= 3
        for name, number in zip(names, digits, strict=True)
    )
    return long_numbers >= _NEARLY_ALL * len(names)
