"""What every reader returns: named, labelled cases, before any has a role."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Literal, Protocol

import pandas as pd
from PIL import Image

from uqcore.data.images.decoding import Picture, decode, read_file
from uqcore.data.images.file_facts import FileFacts
from uqcore.data.images.hashes import content_hash
from uqcore.data.spelling import natural_order, unify_spelling
from uqcore.data.steps import Step
from uqcore.errors import UserError, listing
from uqcore.notices import Notice, texts
from uqcore.nouns import Noun, case_noun
from uqcore.tasks import CLASSES_TASK, Task

Loader = Callable[[int | None], Picture]
"""Takes the minimum side that the picture must keep, or None for its full size."""
NOT_SAMPLED, TRAINED_ON = "limit", "train"
"""Why sound cases go unused: `--limit`, or imported outputs of the model's training cases."""


class Pixels(Protocol):
    """Where a source's images are. Both methods yield a task for each image, to run on a thread."""

    def hashers(self, images: Sequence[str]) -> Iterator[Callable[[], str]]: ...

    def loaders(self, images: Sequence[str]) -> Iterator[Loader]: ...


class EncodedPixels(ABC):
    """The `Pixels` of images that each have a file's bytes, which are hashed as they are."""

    @abstractmethod
    def content(self, image: str) -> bytes: ...

    def hashers(self, images: Sequence[str]) -> Iterator[Callable[[], str]]:
        return (partial(self._hash, image) for image in images)

    def loaders(self, images: Sequence[str]) -> Iterator[Loader]:
        return (partial(self._load, image) for image in images)

    def _hash(self, image: str) -> str:
        return content_hash(self.content(image))

    def _load(self, image: str, min_side: int | None) -> Picture:
        return decode(self.content(image), min_side)


@dataclass(frozen=True)
class Files(EncodedPixels):
    """Images named by their path from `root`."""

    root: Path

    def content(self, image: str) -> bytes:
        return read_file(self.root / image)


def in_memory_loader(draw: Callable[[], Image.Image]) -> Loader:
    """The loader of a picture that has no file."""

    def load(min_side: int | None) -> Picture:
        image = draw()
        return Picture(image, FileFacts(*image.size))

    return load


@dataclass(frozen=True)
class Source:
    """A data set as read: its classes, its cases and where their pixels are.

    `cases` has `image`, `labels` (a tuple of class indices), `patient` and `split`.
    It may have `ignored`, a tuple of the findings whose truth is not known for that case.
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
    patients_from: str = ""
    """Where the patients were found, in words, if no column or flag gave them."""
    header_columns: tuple[str, ...] = ()
    """Those of `columns` that come from the images' own headers."""
    steps: tuple[Step, ...] = ()
    """What was left out or renamed on purpose, in order."""
    unused: dict[str, int] = field(default_factory=dict)
    """How many cases were `NOT_SAMPLED` or `TRAINED_ON`."""
    tiled: Literal["", "slides", "features"] = ""
    """What each file is, if it holds many tiles and not one picture."""
    members: "Source | None" = None
    """Where the cases are bags: the files in them, whose `cases` name their `bag`."""
    answer_per: str = ""
    """Where the cases are bags: the column that they share, or `slide`."""

    @property
    def noun(self) -> Noun:
        """What a case is called."""
        return case_noun(self.answer_per)

    @property
    def joined_files(self) -> int:
        """How many files its bags hold. Zero where each case is one file."""
        files = (
            int(self.members.cases["bag"].isin(self.cases["image"]).sum()) if self.members else 0
        )
        return files if files > len(self.cases) else 0

    def with_steps(self, steps: Sequence[Step]) -> "Source":
        """A copy that records these steps, each with a note."""
        notes = (*self.notes, *(step.note for step in steps))
        return replace(self, steps=(*self.steps, *steps), notes=notes)

    def relabelled(self, classes: Sequence[str], names: Mapping[str, str]) -> "Source":
        """A copy with other classes. `names` gives the new class of each old one that has one.

        A merged finding is present if any of its parts is, and else unknown if any is.
        """
        position = {name: k for k, name in enumerate(classes)}
        places = {k: position[names[old]] for k, old in enumerate(self.classes) if old in names}

        @cache
        def moved(codes: tuple[int, ...], present: tuple[int, ...] = ()) -> tuple[int, ...]:
            return tuple(sorted({places[k] for k in codes if k in places}.difference(present)))

        cases = self.cases.assign(labels=self.cases["labels"].map(moved))
        if "ignored" in cases:
            ignored = list(map(moved, cases["ignored"], cases["labels"]))
            cases["ignored"] = pd.Series(ignored, cases.index, dtype=object)
        return replace(self, classes=tuple(classes), cases=cases)

    def without(self, reasons: dict[str, str]) -> "Source":
        """A copy without these images, each recorded in `skipped` with its reason."""
        kept = self.cases[~self.cases["image"].isin(list(reasons))]
        if self.members:  # `skipped` lists files, so a bag stands for its members.
            files = self.members.cases[["image", "bag"]].itertuples(index=False)
            reasons = {image: reasons[bag] for image, bag in files if bag in reasons}
        return replace(self, cases=kept, skipped=self.skipped | reasons)

    def warn(self, *warnings: Notice | str) -> "Source":
        """A copy with these warnings too. One that names a file or a patient must be a `Notice`."""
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
    """A source from text columns `image` and `label`, and `patient` and `split` if known."""
    rows = rows.reindex(columns=["image", "label", "patient", "split"], fill_value="")
    labels = unify_spelling(rows["label"])
    classes = tuple(classes or sorted(set(labels), key=natural_order))
    if len(classes) < 2:
        summary = f"Only one class was found ({listing(classes)}), and a classifier needs two"
        remedy = (
            "Put each class in a folder of its own, or name the right column with --label-column."
        )
        raise UserError(Notice("one-class", summary, remedy, option="label_column"))
    index = {label: (k,) for k, label in enumerate(classes)}
    cases = rows.drop(columns="label").assign(
        labels=pd.Series([index[label] for label in labels], rows.index),
        patient=unify_spelling(rows["patient"]),
    )
    columns = pd.DataFrame(index=rows.index) if columns is None else columns
    return Source(name, classes, cases.sort_values("image"), columns, pixels)
