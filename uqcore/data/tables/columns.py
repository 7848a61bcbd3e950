"""Which column of a labels table is the image, the label, the patient and the split."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from uqcore.data.spelling import alphanumeric_key
from uqcore.errors import UserError, listing
from uqcore.notices import Notice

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
_MAY_BE_PATIENT = re.compile(
    "(?!site|hospital|cent(er|re)|scanner|device|class|label|fold).*(id|identifier|number)"
)
_PERSONAL = re.compile(
    r"\b(id|uid|identifier|number|(sur|fore|first|last|full|patient)?name|initials|dob|birth\w*"
    r"|address|post ?code|zip|phone|e ?mail|ssn|accession)\b"
)
_OF_A_PLACE = re.compile(
    "site|hospital|cent(er|re)|institution|scanner|device|manufacturer|number of"
)


class AmbiguousColumn(UserError):
    """Several columns have an equal claim."""

    @classmethod
    def among(cls, what: str, kind: str, choices: str) -> "AmbiguousColumn":
        summary = f"More than one {what} may be the {kind}: {choices}"
        remedy = f"Name the right one with --{kind}-column."
        return cls(Notice("ambiguous-column", summary, remedy, option=f"{kind}_column"))


@dataclass(frozen=True)
class ColumnFlags:
    """The columns that the user named. `none` says that there is no such column."""

    image: str | None = None
    label: str | None = None
    patient: str | None = None
    split: str | None = None

    @property
    def plain_names(self) -> set[str]:
        return {alphanumeric_key(flag) for flag in vars(self).values() if flag}

    def is_heading(self, cell: str) -> bool:
        """Whether the cell is a flagged or a usual name of a column."""
        name = alphanumeric_key(cell)
        flagged = {
            alphanumeric_key(flag) for flag in vars(self).values() if flag and flag != NO_COLUMN
        }
        known = (pattern for patterns in _NAMES.values() for pattern in patterns)
        return name in flagged or any(re.fullmatch(pattern, name) for pattern in known)

    def find(self, kind: str, table: pd.DataFrame) -> str | None:
        """The flagged column, or the one with the plainest name. A tie is put to the user."""
        flag: str | None = getattr(self, kind)
        if flag is not None:
            return flagged_column(kind, flag, table)
        taken = self.plain_names
        free = [name for name in table.columns if alphanumeric_key(name) not in taken]
        for pattern in _NAMES[kind]:
            if matches := [name for name in free if re.fullmatch(pattern, alphanumeric_key(name))]:
                if len(matches) > 1:
                    raise AmbiguousColumn.among("column", kind, listing(matches))
                return matches[0]
        return None

    def find_patient(self, table: pd.DataFrame, others: set[str | None]) -> str | None:
        """As `find`, but an id that repeats is asked about: ignoring it would leak patients."""
        rest = table[[name for name in table.columns if name not in others]]
        column = self.find("patient", table if self.patient else rest)
        if column or self.patient:
            return column
        for name in rest.columns:
            ids = rest[name][rest[name] != ""]
            if _MAY_BE_PATIENT.fullmatch(alphanumeric_key(name)) and 2 < ids.nunique() < len(ids):
                question = f"Is the column '{name}' the patient? Its values repeat"
                remedy = (
                    f"Say --patient-column '{name}', or --patient-column {NO_COLUMN} if no "
                    "column is."
                )
                raise UserError(
                    Notice("column-may-be-patient", question, remedy, option="patient_column")
                )
        return None


def which_column(kind: str, title: str, choices: str) -> UserError:
    """The error for a table whose image or label column cannot be told."""
    purpose = "names the image" if kind == "image" else "holds the label"
    question = f"Which column of {title} {purpose}?"
    remedy = f"Give --{kind}-column, one of: {choices}."
    return UserError(Notice("which-column", question, remedy, option=f"{kind}_column"))


def columns_note(title: str, column_of: Mapping[str, str | None]) -> str:
    """The note that tells the user which columns were used."""
    used = ", ".join(f"{kind} '{name}'" for kind, name in column_of.items() if name)
    return f"Columns of {title}: {used}."


def named_like(name: str, *kinds: str) -> bool:
    """Whether the heading is a usual name for one of these kinds of column."""
    return any(
        re.fullmatch(pattern, alphanumeric_key(name)) for kind in kinds for pattern in _NAMES[kind]
    )


def may_identify(name: str) -> bool:
    """Whether the heading is that of a person's id, name or the like, which no report quotes."""
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    personal = _PERSONAL.search(words) and not _OF_A_PLACE.match(words)
    return bool(personal) or named_like(name, "patient", "image")


def names_a_person(name: str) -> bool:
    """Whether the heading is a patient's own, and not that of a study or a slide."""
    return bool(re.fullmatch(_NAMES["patient"][0], alphanumeric_key(name)))


def flagged_column(kind: str, flag: str, table: pd.DataFrame) -> str | None:
    """The heading that a flag names, whatever its case or punctuation, or None for `none`."""
    if flag in table.columns:
        return flag
    matches = [name for name in table.columns if alphanumeric_key(name) == alphanumeric_key(flag)]
    if len(matches) == 1:
        return matches[0]
    if flag.casefold() == NO_COLUMN:
        return None
    raise UserError(
        f"The table has no column '{flag}' for --{kind}-column. It has: {listing(table.columns)}."
    )
