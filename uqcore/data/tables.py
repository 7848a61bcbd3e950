"""A folder of images with a labels table."""

import os
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import pandas as pd

from uqcore.data.columns import NO_COLUMN, ColumnFlags
from uqcore.data.folders import is_mask, place_in_folders
from uqcore.data.formats import SUFFIXES
from uqcore.data.source import Files, Source, labelled_source, one_spelling
from uqcore.data.split_names import split_named
from uqcore.errors import UserError, listing


class FileIndex:
    """Finds the file that a table means, however much of its path and suffix is written."""

    def __init__(self, root: Path, images: list[str]) -> None:
        self._root = _path_parts(root.as_posix())
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        for image in images:
            self._by_stem[_stem(_path_parts(image)[-1])].append(image)

    def matches(self, written: str) -> list[str]:
        """The files that share the longest ending with what is written."""
        *folders, name = _path_parts(written) or [""]
        fits: dict[str, tuple[bool, int, bool, bool, bool]] = {}
        for image in self._by_stem.get(_stem(name), []):
            *own_folders, own_name = _path_parts(image)
            pairs = zip(reversed(folders), reversed(self._root + own_folders), strict=False)
            shared = next((k for k, (a, b) in enumerate(pairs) if a != b), len(folders))
            # A folder that contradicts the file's own means another file of the same name.
            if shared >= min(len(folders), len(own_folders)):
                exact = folders == own_folders
                fits[image] = (
                    image == written,
                    shared,
                    not is_mask(image),
                    own_name == name,
                    exact,
                )
        best = max(fits.values(), default=None)
        return [image for image, fit in fits.items() if fit == best]


def _path_parts(path: str) -> list[str]:
    text = unicodedata.normalize("NFC", path).casefold().replace("\\", "/")
    return [part for part in text.split("/") if part not in ("", ".", "..")]


def _stem(name: str) -> str:
    stem, suffix = os.path.splitext(name)
    return stem if suffix in SUFFIXES else name


def find_image_column(table: pd.DataFrame, flags: ColumnFlags, files: FileIndex) -> str | None:
    """By name, or else the one column whose values name the files."""
    if named := flags.find("image", table):
        return named
    sample = table.head(50)
    found = [
        name
        for name in table.columns
        if sum(bool(files.matches(cell)) for cell in set(sample[name])) > len(sample) / 2
    ]
    return found[0] if len(found) == 1 else None


def read_labels_table(
    root: Path, images: list[str], table: pd.DataFrame, title: str, flags: ColumnFlags
) -> Source:
    """`title` names the table in messages. Folders supply the label or split where it has none."""
    table = table.drop_duplicates()
    files = FileIndex(root, images)
    image = find_image_column(table, flags, files)
    if image is None:
        raise UserError(
            f"Which column of {title} names the image? Give --image-column, "
            f"one of: {listing(table.columns)}."
        )
    label, split = flags.find("label", table), flags.find("split", table)
    patient = flags.find_patient(table, {image, label, split})
    found = {"image": image, "label": label, "patient": patient, "split": split}
    rows = pd.DataFrame({kind: table[name] if name else "" for kind, name in found.items()})
    if split:
        rows["split"] = read_splits(rows["split"], title, split)
    rows, skipped = _match_files(rows, files, title, root)
    placed = place_in_folders(rows["image"].tolist()).set_index(rows.index)
    if not split and flags.split is None and (placed["split"] != "").all():
        rows["split"] = placed["split"]
    if not label:
        if placed["label"].nunique() < 2 or (placed["label"] == "").any():
            raise UserError(
                f"Which column of {title} holds the label? Give --label-column, "
                f"one of: {listing(table.columns)}."
            )
        rows["label"] = placed["label"]
    skipped |= dict.fromkeys(sorted(set(images) - set(rows["image"])), f"not listed in {title}")
    skipped |= dict.fromkeys(rows["image"][rows["label"] == ""], f"has no label in {title}")
    rows = one_row_each(rows[rows["label"] != ""], title)
    used = ", ".join(f"{kind} '{name}'" for kind, name in found.items() if name)
    source = labelled_source(root.name, rows, Files(root), columns=table)
    return replace(source, skipped=skipped, notes=(f"Columns of {title}: {used}.",))


def read_splits(cells: "pd.Series[str]", title: str, column: str) -> "pd.Series[str]":
    if (cells == "").all():
        return cells
    names = {cell: split_named(cell) for cell in set(cells)}
    for row, cell in cells.items():
        if names[cell] is None:
            raise UserError(
                f"Row {row} of {title} has '{cell}' in the split column '{column}'. Write train, "
                f"val or test there, or ignore the column with --split-column {NO_COLUMN}."
            )
    return cells.map(names)


def _match_files(
    rows: pd.DataFrame, files: FileIndex, title: str, root: Path
) -> tuple[pd.DataFrame, dict[str, str]]:
    matched, skipped = {}, {}
    for row, written, split, label in rows[["image", "split", "label"]].itertuples():
        found = files.matches(written)
        if len(found) > 1:
            found = _narrowed(found, split, label)
        if len(found) > 1:
            raise UserError(
                f"Row {row} of {title}: '{written}' may be any of {listing(found, 3)}. "
                "Write more of its path, or add a split column."
            )
        if found:
            matched[row] = found[0]
        else:
            skipped[written or f"row {row}"] = f"row {row} of {title} names no image in the folder"
    if len(matched) <= len(rows) / 2:
        raise UserError(
            f"Only {len(matched)} of the {len(rows)} rows of {title} name an image in {root}. "
            f"Not found: {listing(skipped, 3)}. Check the folder and --image-column."
        )
    return rows.loc[list(matched)].assign(image=list(matched.values())), skipped


def _narrowed(images: list[str], split: str, label: str) -> list[str]:
    """Of files with one name, those in the row's split folder, then in its class folder."""
    in_split = [image for image in images if split in map(split_named, image.split("/")[:-1])]
    images = in_split or images
    return [image for image in images if label.casefold() in _path_parts(image)[:-1]] or images


def one_row_each(rows: pd.DataFrame, title: str) -> pd.DataFrame:
    """Repeated rows count once, unless they disagree."""
    rows = rows.assign(label=one_spelling(rows["label"]), patient=one_spelling(rows["patient"]))
    rows = rows.drop_duplicates()
    clashes = rows[rows.duplicated("image", keep=False)]
    if not clashes.empty:
        image = clashes["image"].iloc[0]
        clash = clashes[clashes["image"] == image]
        kind = next(name for name in clash.columns if clash[name].nunique() > 1)
        raise UserError(
            f"Rows {listing(clash.index)} of {title} give {image} more than one {kind} "
            f"({listing(clash[kind])}). Keep the right one."
        )
    return rows
