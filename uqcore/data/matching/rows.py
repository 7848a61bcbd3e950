"""A labels table with the images of each row, however it names them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from uqcore.data.matching.groups import GroupIndex, id_columns, match_groups
from uqcore.data.matching.image_columns import IMAGE, find_image_columns, one_image_a_row
from uqcore.data.patients.path_ids import folder_ids
from uqcore.data.readers.split_names import split_named
from uqcore.data.spelling import alphanumeric_key
from uqcore.data.tables.columns import ColumnFlags, which_column
from uqcore.data.tables.faults import refuse_corrupted_cells
from uqcore.data.tables.file_index import FileIndex, closest_in_letter_case, path_parts
from uqcore.errors import UserError, listing

_MIN_COVERED, _ROWS_TO_INSPECT = 0.9, 200


@dataclass(frozen=True)
class MatchedRows:
    """A table, what each row calls its images, and the files that each such name means."""

    table: pd.DataFrame
    columns: tuple[str, ...]
    """The columns of `table` that name the images."""
    heading: str
    """Those columns as the user knows them."""
    written: "pd.Series[str]"
    paths: dict[str, tuple[str, ...]]
    by_group: bool = False
    """Whether a row means all of its files. Otherwise it means one of them."""
    owners: "pd.Series[str] | None" = None
    """Whose each row is, where a row's images belong together and no column may say so."""

    def files_of(self, rows: pd.Index) -> set[str]:
        """Every file that these rows may mean."""
        return {path for cell in self.written.loc[rows].tolist() for path in self.paths[cell]}

    def in_patient_folders(self) -> bool:
        """Whether the groups lie in fewer folders such as `p7000`, as a patient's studies do."""
        firsts = [paths[0] for paths in self.paths.values() if paths]
        patients = set(folder_ids(firsts))
        return "" not in patients and 1 < len(patients) < len(firsts)

    def notes(self, title: str) -> list[str]:
        """What a user should be told, where a row is not simply one image."""
        if self.by_group:
            return [f"Each image takes the label of its {' and '.join(self.columns)} in {title}."]
        return [] if self.owners is None else [f"The images in a row of {title} are one patient's."]

    def rows_with_files(
        self, rows: pd.Index, title: str, files: FileIndex
    ) -> tuple[pd.Index, dict[str, str]]:
        """Those of `rows` that name an image, and why each other is skipped."""
        written = self.written.loc[rows]
        present = pd.Series([bool(self.paths[cell]) for cell in written.tolist()], rows, bool)
        missing = written[~present]
        refuse_corrupted_cells(missing, title)
        if present.sum() <= (written != "").sum() / 2 and not self._covers(files):
            examples = (f"'{cell}' (row {row})" for row, cell in missing.items())
            raise UserError(
                f"Only {present.sum()} of the {len(written)} rows of {title} name an image in "
                f"{files.root}. Not found: {listing(examples, 3)}. Check the folder and "
                "--image-column."
            )
        return rows[present.to_numpy()], {
            cell or f"row {row}": f"row {row} of {title} names no image in the folder"
            for row, cell in missing.items()
        }

    def _covers(self, files: FileIndex) -> bool:
        """Whether a table of studies labels nearly every image, as for a part of a collection."""
        named = set().union(*self.paths.values())
        return self.by_group and len(named) >= _MIN_COVERED * len(files.images)

    def cases_of(self, rows: pd.DataFrame, title: str) -> "pd.Series[str]":
        """Each row's file, or its group's name. `rows` has the `split` and `label` that decide."""
        written = self.written.loc[rows.index]
        if self.by_group:
            return written
        matched = [self.paths[cell] for cell in written.tolist()]
        for k, paths in enumerate(matched):
            if len(paths) > 1:
                cell, split, label = written.iloc[k], rows["split"].iloc[k], rows["label"].iloc[k]
                closest = closest_in_letter_case(
                    cell, _narrow_by_folders(list(paths), split, label)
                )
                if len(closest) > 1:
                    raise UserError(
                        f"Row {rows.index[k]} of {title}: '{cell}' may be any of "
                        f"{listing(closest, 3)}. Write more of its path, or add a split column."
                    )
                matched[k] = tuple(closest)
        return pd.Series([paths[0] for paths in matched], rows.index, str)

    def each_image(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows once for each image of their group. The smaller of two groups has an image."""
        if not self.by_group:
            return rows
        images = [self.paths[name] for name in rows["image"].tolist()]
        rows = rows.assign(image=np.fromiter(images, object), size=list(map(len, images))).explode(
            "image"
        )
        smallest = rows["size"] == rows.groupby("image")["size"].transform("min")
        return rows[smallest.to_numpy()].drop(columns="size").astype({"image": str})


def names_files(table: pd.DataFrame, flags: ColumnFlags, files: FileIndex) -> list[str]:
    """The image columns, unless they hold the names of folders or only a file's first part."""
    columns = find_image_columns(table, flags, files)
    sample = table[columns].head(_ROWS_TO_INSPECT).to_numpy().ravel()
    return columns if any(map(files.matches, sample)) else []


def match_by_group(
    table: pd.DataFrame, title: str, flags: ColumnFlags, files: FileIndex
) -> MatchedRows | None:
    """The rows by the patients, studies or folders that they name, if they do."""
    if not (candidates := id_columns(table, flags)):
        return None
    columns, images = match_groups(table, candidates, GroupIndex(files.images), title)
    if not columns:
        return None
    names = ["/".join(cells) for cells in table[columns].to_numpy().tolist()]
    first_name: dict[tuple[str, ...], str] = {}  # 7 and 007 are one group.
    names = [
        first_name.setdefault(paths, name) if paths else name
        for name, paths in zip(names, images, strict=True)
    ]
    written = pd.Series(names, table.index, str, name=columns[0])
    paths = dict(zip(names, images, strict=True))
    return MatchedRows(table, tuple(columns), ",".join(columns), written, paths, True, written)


def match_rows(
    table: pd.DataFrame, title: str, flags: ColumnFlags, files: FileIndex
) -> MatchedRows:
    """Finds how the table names its images: by a column of files, by several, or by their group."""
    columns = names_files(table, flags, files)
    if not columns and (by_group := match_by_group(table, title, flags, files)):
        return by_group
    if not (columns := columns or find_image_columns(table, flags, files)):
        raise which_column("image", title, listing(table.columns))
    image, owners = columns[0], None
    if not flags.is_heading(image) and files.matches(image, ignore_leading_zeros=False):
        raise UserError(
            f"{title} has no header: the row above row {table.index[0]} names the image "
            f"'{image}'. Add a first row of headings, such as image and label."
        )
    if len(columns) > 1:
        ids = [name for name in table.columns if alphanumeric_key(name) == "id"]
        first_filled = table[[*ids, *columns]].replace("", None).bfill(axis=1).iloc[:, 0]
        table = one_image_a_row(table.assign(**{"": first_filled}), columns)
        image, owners = IMAGE, table.pop("")
    paths = {cell: tuple(files.matches(cell)) for cell in table[image].unique().tolist()}
    return MatchedRows(table, (image,), ",".join(columns), table[image], paths, owners=owners)


def _narrow_by_folders(images: list[str], split: str, label: str) -> list[str]:
    """Of files with one name, those in the row's split folder, then in its class folder."""
    in_split = [image for image in images if split in map(split_named, image.split("/")[:-1])]
    images = in_split or images
    return [image for image in images if label.casefold() in path_parts(image)[:-1]] or images
