"""Rows that name a patient, a study or a folder, and so label all of its images."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass

import pandas as pd

from uqcore.data.images.masks import is_mask
from uqcore.data.spelling import alphanumeric_key
from uqcore.data.tables.columns import AmbiguousColumn, ColumnFlags, flagged_column, named_like
from uqcore.data.tables.file_index import path_parts
from uqcore.errors import UserError, listing
from uqcore.notices import Notice

_ID_HEADING = re.compile(
    r".*(id|uid|number|no|code|key|folder|dir|directory|path|prefix)|study|exam|visit|series|sample"
)
_NUMBERED = re.compile(r"([^\W\d_]*)[ _-]?0*(\d+)(?:\.0+)?")
_LEADING_NUMBER = re.compile(r"([^\W\d_]*)[ _-]?0*(\d+)(?![\d])")
_BOUNDARY = re.compile(r"[ _.\-(]")
_MIN_OVERLAP, _MIN_KEPT = 0.5, 0.9

Family = tuple[str, str | None]
"""Where an id stands (`folder` or `name`), and the letters before its number. None: as written."""


@dataclass(frozen=True)
class _Claim:
    """How well a column's ids fit a family of folders or file names."""

    column: str
    family: Family
    images: dict[str, set[str]]
    """The images of each id that has some."""
    overlap: float


class GroupIndex:
    """The images in each folder, and under each beginning of a file's name."""

    def __init__(self, images: list[str]) -> None:
        self._families: dict[Family, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        in_folder = defaultdict(list)
        for image in images:
            if is_mask(image):
                continue
            folder, _, name = image.rpartition("/")
            in_folder[folder].append(image)
            stem = os.path.splitext("".join(path_parts(name)))[0]
            for end in (*(sign.start() for sign in _BOUNDARY.finditer(stem)), len(stem)):
                self._families["name", None][stem[:end]].add(image)
            if numbered := _LEADING_NUMBER.match(stem):
                self._families["name", numbered[1]][numbered[2]].add(image)
        for folder, inside in in_folder.items():
            parts = path_parts(folder)
            for k, part in enumerate(parts):
                for start in range(k + 1):
                    self._families["folder", None]["/".join(parts[start : k + 1])].update(inside)
                if numbered := _LEADING_NUMBER.match(part):
                    self._families["folder", numbered[1]][numbered[2]].update(inside)
        self._count = sum(map(len, in_folder.values()))

    def claims(self, cells: "pd.Series[str]") -> list[_Claim]:
        """The families that hold most of the column's ids or most of the images, the best first."""
        written = {cell: "/".join(path_parts(cell)) for cell in cells.unique() if cell}
        numbers = {cell: m for cell, key in written.items() if (m := _NUMBERED.fullmatch(key))}
        claims = []
        for (place, letters), members in self._families.items():
            if letters is None:
                keys = {cell: _longest_ending(key, members) for cell, key in written.items()}
            elif len(members) > 1:
                keys = {cell: m[2] for cell, m in numbers.items() if m[1] in ("", letters)}
            else:
                continue
            images = {cell: members[key] for cell, key in keys.items() if key in members}
            of_ids = len(images) / max(len(written), 1)
            of_images = len(set().union(*images.values())) / max(self._count, 1)
            if len(images) > 1 and (of_ids > _MIN_OVERLAP or of_images >= _MIN_KEPT):
                claims.append(_Claim(str(cells.name), (place, letters), images, of_ids * of_images))
        return sorted(claims, key=lambda claim: (-claim.overlap, claim.family[1] is not None))


def _longest_ending(path: str, members: dict[str, set[str]]) -> str:
    """The path less any leading folders that are not on disk."""
    while path not in members and "/" in path:
        path = path.partition("/")[2]
    return path


def id_columns(table: pd.DataFrame, flags: ColumnFlags) -> list[str]:
    """The columns that may name a patient, a study or a folder."""
    if flags.image:
        return list(filter(None, [flagged_column("image", flags.image, table)]))
    return [name for name in table.columns if _may_be_id(name, table[name], flags)]


def _may_be_id(name: str, cells: "pd.Series[str]", flags: ColumnFlags) -> bool:
    key = alphanumeric_key(name)
    if (flags.patient and key == alphanumeric_key(flags.patient)) or named_like(
        name, "patient", "image"
    ):
        return True
    if key in flags.plain_names or named_like(name, "label", "split") or name.startswith("column "):
        return False
    # Under another heading, numbers may be ages that happen to be folders' numbers too.
    return bool(_ID_HEADING.fullmatch(key)) or (cells.is_unique and not cells.str.isdigit().all())


def match_groups(
    table: pd.DataFrame, columns: list[str], index: GroupIndex, title: str
) -> tuple[list[str], list[tuple[str, ...]]]:
    """The columns that locate the images, the finest first, and the images of each row.

    Where several do, as a patient and that patient's visit 1 or 2, a row has the images of both.
    """
    best = [_best_claim(claims, title) for name in columns if (claims := index.claims(table[name]))]
    best.sort(key=lambda claim: (-round(claim.overlap, 1), -len(claim.images)))
    used: list[_Claim] = []
    rows: list[set[str]] = []
    for claim in best:
        named = [claim.images.get(cell, set()) for cell in table[claim.column].tolist()]
        narrowed = [a & b for a, b in zip(rows, named, strict=True)] if used else named
        if not used or sum(map(bool, narrowed)) >= _MIN_KEPT * sum(map(bool, rows)):
            used, rows = [*used, claim], narrowed
        elif claim.overlap == used[0].overlap and len(claim.images) == len(used[0].images):
            raise AmbiguousColumn.among("column", "image", f"{used[0].column}, {claim.column}")
    ordered = {id(images): images for images in rows}
    sorted_images = {key: tuple(sorted(images)) for key, images in ordered.items()}
    return [claim.column for claim in used], [sorted_images[id(images)] for images in rows]


def _best_claim(claims: list[_Claim], title: str) -> _Claim:
    """The family that fits best. Between p7/ and s7/, the heading decides, or else the user."""
    best = claims[0]
    rivals = [c for c in claims if c.overlap == best.overlap and c.images != best.images]
    if not rivals or (best.family[1] is None and all(c.family[1] for c in rivals)):
        return best
    heading = alphanumeric_key(best.column)
    if re.match("subject|participant|person", heading):
        heading = f"patient {heading}"
    fitting = [
        c for c in (best, *rivals) if c.family[1] and re.search(rf"\b{c.family[1]}", heading)
    ]
    if fitting and (not fitting[1:] or heading.startswith("patient ")):
        return min(fitting, key=lambda claim: heading.index(claim.family[1] or ""))
    cell = next(cell for cell in best.images if best.images[cell] != rivals[0].images.get(cell))
    choices = [min(claim.images.get(cell, {"none"})) for claim in (best, rivals[0])]
    summary = f"The ids in the column '{best.column}' of {title} fit the images in two ways"
    remedy = "Write each id as its folder or file is named, or write the folder's path."
    examples = [f"'{cell}' may mean {listing(choices).replace(', ', ' or ')}"]
    raise UserError(Notice.naming("ambiguous-id", summary, examples, remedy))
