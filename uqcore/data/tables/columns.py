"""Which column of a labels table is the image, the label, the patient and the split."""

import re
from dataclasses import dataclass

import pandas as pd

from uqcore.data.source import plain
from uqcore.errors import UserError, listing

NO_COLUMN = "none"
_ID = "(id|ids|no|nr|num|number|code|name|uid|key|identifier|barcode)?"

# For each kind of column, the plainest names first.
_NAMES = {
    "image": (
        "(image|img|file|imagefile|tile|patch|photo)(name|path|filename)?|path|relativepath",
        "(image|img|file|tile|patch|photo)(id|index)|idcode",
    ),
    "label": (
        "labels?|(true|class|image)label|labelname",
        "class(name)?|diagnosis|dx|grade|target|category|finding|groundtruth|level",
        ".+(grade|label|class|diagnosis)|(class|label)id",
    ),
    "patient": (
        f"(patient|pat|pt|subject|participant|person|donor){_ID}|mrn|pid",
        f"(case|slide|wsi|specimen|biopsy|lesion|accession){_ID}",
        "(study|exam|visit|encounter|sample|series)(id|no|number|uid|instanceuid)",
    ),
    "split": ("split|(data|dataset)split", "set|subset|partition|role|usage"),
}
_MAY_BE_PATIENT = re.compile(".*(id|uid|identifier|number)")
_NOT_A_PATIENT = re.compile("(site|hospital|cent(er|re)|scanner|device|class|label|fold).*")


class AmbiguousColumn(UserError):
    """Several columns have an equal claim."""


@dataclass(frozen=True)
class ColumnFlags:
    """The columns that the user named. `none` says that there is no such column."""

    image: str | None = None
    label: str | None = None
    patient: str | None = None
    split: str | None = None

    def is_heading(self, cell: str) -> bool:
        name = plain(cell)
        flagged = {plain(flag) for flag in vars(self).values() if flag and flag != NO_COLUMN}
        known = (pattern for patterns in _NAMES.values() for pattern in patterns)
        return name in flagged or any(re.fullmatch(pattern, name) for pattern in known)

    def find(self, kind: str, table: pd.DataFrame) -> str | None:
        """The flagged column, or the one with the plainest name. A tie is put to the user."""
        flag: str | None = getattr(self, kind)
        if flag is not None:
            return flagged_column(kind, flag, table)
        taken = {plain(other) for other in vars(self).values() if other}
        free = [name for name in table.columns if plain(name) not in taken]
        for pattern in _NAMES[kind]:
            found = [name for name in free if re.fullmatch(pattern, plain(name))]
            if len(found) > 1:
                raise AmbiguousColumn(
                    f"More than one column may be the {kind}: {listing(found)}. "
                    f"Name the right one with --{kind}-column."
                )
            if found:
                return found[0]
        return None

    def find_patient(self, table: pd.DataFrame, others: set[str | None]) -> str | None:
        """As `find`, but an id that repeats is asked about: ignoring it would leak patients."""
        rest = table[[name for name in table.columns if name not in others]]
        found = self.find("patient", table if self.patient else rest)
        if found or self.patient:
            return found
        for name in rest.columns:
            ids = rest[name][rest[name] != ""]
            suspect = _MAY_BE_PATIENT.fullmatch(plain(name)) and not _NOT_A_PATIENT.match(
                plain(name)
            )
            if suspect and 2 < ids.nunique() < len(ids):
                raise UserError(
                    f"Is the column '{name}' the patient? Its values repeat. Say "
                    f"--patient-column '{name}', or --patient-column {NO_COLUMN} if no column is."
                )
        return None


def named_like(name: str, *kinds: str) -> bool:
    return any(re.fullmatch(pattern, plain(name)) for kind in kinds for pattern in _NAMES[kind])


def flagged_column(kind: str, flag: str, table: pd.DataFrame) -> str | None:
    if flag in table.columns:
        return flag
    found = [name for name in table.columns if plain(name) == plain(flag)]
    if len(found) == 1:
        return found[0]
    if flag.casefold() == NO_COLUMN:
        return None
    raise UserError(
        f"The table has no column '{flag}' for --{kind}-column. It has: {listing(table.columns)}."
    )
