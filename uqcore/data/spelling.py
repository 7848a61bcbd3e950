"""Names that differ only in their spelling, and the order of names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import pandas as pd


def unify_spelling(values: Iterable[str]) -> list[str]:
    """Each value in its commonest spelling: 'Normal' for 'normal ', and '2' for '2.0'."""
    values = values.tolist() if isinstance(values, pd.Series) else list(values)
    tidy, counts = {}, Counter[str]()
    for value, count in Counter(values).items():
        tidy[value] = _tidy(value)
        counts[tidy[value]] += count
    commonest: dict[str, str] = {}
    for spelling in sorted(counts, key=lambda spelling: (-counts[spelling], spelling)):
        commonest.setdefault(spelling.casefold(), spelling)
    chosen = {value: commonest[spelling.casefold()] for value, spelling in tidy.items()}
    return [chosen[value] for value in values]


def _tidy(value: str) -> str:
    """With single spaces, no trailing '.0', and accents composed, which macOS stores apart."""
    if value.isascii() and value.isalnum():
        return value
    words = unicodedata.normalize("NFC", value).split()
    return re.sub(r"^(\d+)[.,](?!000$)0+$", r"\1", " ".join(words))


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that orders numbers as numbers: 2 before 10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [(int(part), part) if position % 2 else (0, part) for position, part in enumerate(parts)]


def class_key(name: str) -> str:
    """A class's name as it is compared: without regard to case or spacing."""
    return _tidy(name).casefold()


def alphanumeric_key(name: str) -> str:
    """A name without its case, spaces or punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))
