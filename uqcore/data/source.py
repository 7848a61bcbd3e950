"""What every reader returns: named, labelled cases, before any has a role."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Protocol

import pandas as pd
from PIL import Image

from uqcore.data.images.decoding import Picture, content_hash, decode, read_file
from uqcore.data.limits import check_classes
from uqcore.errors import UserError, listing
from uqcore.notices import Notice, texts
from uqcore.tasks import CLASSES_TASK, Task

Loader = Callable[[int | None], Picture]
"""Takes the least side that the picture must keep, or None for its full size."""


class Pixels(Protocol):
    """Where a source's images are. Both methods yield work for threads, in the order asked."""

    def hashers(self, images: Sequence[str]) -> Iterator[Callable[[], str]]: ...

    def loaders(self, images: Sequence[str]) -> Iterator[Loader]: ...


@dataclass(frozen=True)
class Files:
    """Images named by their path from `root`."""

    root: Path

    def hashers(self, images: Sequence[str]) -> Iterator[Callable[[], str]]:
        return (partial(self._hash, image) for image in images)

    def loaders(self, images: Sequence[str]) -> Iterator[Loader]:
        return (partial(self._load, image) for image in images)

    def _hash(self, image: str) -> str:
        return content_hash(read_file(self.root / image))

    def _load(self, image: str, least_side: int | None) -> Picture:
        return decode(read_file(self.root / image), least_side)


def drawn(draw: Callable[[], Image.Image]) -> Loader:
    """The loader of a picture that has no file."""
    return lambda least_side: Picture(draw())


@dataclass(frozen=True)
class Source:
    """`cases` has `image`, `labels` (a tuple of class indices), `patient` and `split`.

    Missing patients and splits are empty text. `columns` holds the user's table, row for row.
    """

    name: str
    classes: tuple[str, ...]
    cases: pd.DataFrame
    columns: pd.DataFrame
    pixels: Pixels | None
    modality: str | None = None
    task: Task = CLASSES_TASK
    synthetic: bool = False
    known_as: str = ""
    """The named data set that this is, if any."""
    credit: str = ""
    notes: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each file or row was left out."""

    def without(self, reasons: dict[str, str]) -> "Source":
        kept = self.cases[~self.cases["image"].isin(list(reasons))]
        return replace(self, cases=kept, skipped=self.skipped | reasons)

    def warn(self, *warnings: Notice | str) -> "Source":
        """With these warnings too. One that names a file or a patient must be a `Notice`."""
        return replace(self, notices=(*self.notices, *map(Notice.of, warnings)))

    @property
    def warnings(self) -> tuple[str, ...]:
        return texts(self.notices)


def labelled_source(
    name: str,
    rows: pd.DataFrame,
    pixels: Pixels | None,
    *,
    classes: Sequence[str] | None = None,
    columns: pd.DataFrame | None = None,
) -> Source:
    """From text columns `image` and `label`, and `patient` and `split` where they are known."""
    rows = rows.reindex(columns=["image", "label", "patient", "split"], fill_value="")
    labels = one_spelling(rows["label"])
    classes = tuple(classes or sorted(set(labels), key=natural_order))
    if len(classes) < 2:
        raise UserError(
            f"Only one class was found ({listing(classes)}), and a classifier needs two. "
            "Put each class in a folder of its own, or name the right column with --label-column."
        )
    check_classes(len(classes))
    index = {label: (k,) for k, label in enumerate(classes)}
    cases = rows.drop(columns="label").assign(
        labels=pd.Series([index[label] for label in labels], rows.index),
        patient=one_spelling(rows["patient"]),
    )
    columns = pd.DataFrame(index=rows.index) if columns is None else columns
    return Source(name, classes, cases.sort_values("image"), columns, pixels)


def one_spelling(values: Iterable[str]) -> list[str]:
    """'Normal' and 'normal ', or '2' and '2.0', become their commonest spelling."""
    given, counts = list(values), Counter[str]()
    tidy = {own: _tidy(own) for own in set(given)}
    counts.update(map(tidy.__getitem__, given))
    spellings: dict[str, str] = {}
    for spelling, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        spellings.setdefault(spelling.casefold(), spelling)
    chosen = {own: spellings[spelling.casefold()] for own, spelling in tidy.items()}
    return [chosen[own] for own in given]


def _tidy(value: str) -> str:
    """macOS spells an accented letter as two characters, and others as one."""
    words = unicodedata.normalize("NFC", value).split()
    return re.sub(r"^(\d+)[.,](?!000$)0+$", r"\1", " ".join(words))


def natural_order(name: str) -> list[tuple[int, str]]:
    """Sorts numbers as numbers: 2 before 10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [(int(part), part) if position % 2 else (0, part) for position, part in enumerate(parts)]


def folded(name: str) -> str:
    """A class's name as it is compared: without regard to case or spacing."""
    return _tidy(name).casefold()


def plain(name: str) -> str:
    """A name without its case, spaces or punctuation."""
    return "".join(filter(str.isalnum, name.casefold()))
