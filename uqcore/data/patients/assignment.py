"""The step that gives a read source its patients: from a column, a pattern, DICOM or folders."""

from dataclasses import replace

import pandas as pd

from uqcore.data.patients.headers import patients_in_headers, read_headers, with_header_columns
from uqcore.data.patients.path_ids import patient_folders, suggest_pattern
from uqcore.data.patients.patterns import (
    compiled,
    ids_by_pattern,
    patients_by_pattern,
    pattern_flag,
)
from uqcore.data.read_options import ReadOptions
from uqcore.data.source import Source
from uqcore.data.spelling import unify_spelling
from uqcore.data.tables.columns import NO_COLUMN
from uqcore.data.units import has_patients
from uqcore.errors import UserError
from uqcore.notices import Notice

_HEADERS, _FOLDERS = "DICOM's PatientID", "the folders' names"
_TO_IGNORE = f"--patient-column {NO_COLUMN}"


def for_readers(options: ReadOptions) -> ReadOptions:
    """The options under which a reader guesses at no patient column where a pattern is given."""
    if not options.patient_pattern:
        return options
    compiled(options.patient_pattern)
    if (column := options.flags.patient) and column.casefold() != NO_COLUMN:
        summary = f"--patient-column '{column}' and --patient-pattern both say who the patient is"
        raise UserError(Notice("two-patient-flags", summary, "Drop one.", option="patient_pattern"))
    return replace(options, flags=replace(options.flags, patient=NO_COLUMN))


def with_patients(source: Source, options: ReadOptions) -> Source:
    """The source with its DICOM columns and, unless a column gave them, its patients."""
    if source.cases.empty:
        return source
    headers = read_headers(source)
    source = with_header_columns(source, headers)
    if options.patient_pattern:
        return with_patients_by_name(source, options)
    # A published layout knows its own ids, and RSNA's PatientID is not one.
    if options.flags.patient or source.known_as:
        return source
    ids, origin, notices = _inferred(source.cases, headers)
    if has_patients(source.cases):
        return source.warn(*_divided_by_column(source.cases["patient"], ids, origin))
    if origin:
        source = _assigned(source, ids, origin, f" To ignore them, give {_TO_IGNORE}.")
        source = replace(source, patients_from=origin)
    return with_patients_by_name(source.warn(*notices), options)


def with_patients_by_name(source: Source, options: ReadOptions) -> Source:
    """The source with the pattern's patients or, if it has none, with an offer of a pattern.

    This is all that an imported table gets, whose images need not be at hand.
    """
    if pattern := options.patient_pattern:
        images, suggestion = source.cases["image"], suggest_pattern(source.cases)
        ids, notices = patients_by_pattern(images, pattern, suggestion)
        return _assigned(source, ids, pattern_flag(pattern)).warn(*notices)
    patients = source.cases["patient"]
    from_column = has_patients(source.cases) and not source.patients_from
    if options.flags.patient or from_column or _repeats(patients):
        return source
    return source.warn(*filter(None, [_offer(source.cases)]))


def _inferred(
    cases: pd.DataFrame, headers: pd.DataFrame
) -> tuple["pd.Series[str]", str, list[Notice]]:
    """The ids that need no flag, where they come from (empty text for nowhere), and any doubt."""
    ids, notices = patients_in_headers(headers)
    ids = ids.reindex(cases.index, fill_value="")
    # An anonymiser may give each file a fresh id, and a PNG among DICOM files has none.
    if (
        not (_repeats(ids) and (ids != "").all())
        and (folders := patient_folders(cases)) is not None
    ):
        folders = pd.Series(unify_spelling(folders), cases.index)
        if not _repeats(ids) or not _joined_by(ids, folders).any():
            return folders, _FOLDERS, _counted_in_each_class(cases, folders)
    return ids, _HEADERS if (ids != "").any() else "", notices


def _repeats(ids: "pd.Series[str]") -> bool:
    return not ids[ids != ""].is_unique


def _joined_by(ids: "pd.Series[str]", others: "pd.Series[str]") -> "pd.Series[bool]":
    """For each of `ids`, whether its cases have several of the `others`."""
    known = (ids != "") & (others != "")
    return others[known].groupby(ids[known]).nunique() > 1


def _assigned(source: Source, ids: "pd.Series[str]", origin: str, way_out: str = "") -> Source:
    note = f"{ids[ids != ''].nunique():,} patients, from {origin}.{way_out}"
    return replace(source, cases=source.cases.assign(patient=ids), notes=(*source.notes, note))


def _counted_in_each_class(cases: pd.DataFrame, ids: "pd.Series[str]") -> list[Notice]:
    """A warning if most patient folders recur under several parents, as a fresh count would."""
    parents = [
        image.casefold().partition(f"{patient.casefold()}/")[0]
        for image, patient in zip(cases["image"].tolist(), ids.tolist(), strict=True)
    ]
    if len(set(parents)) < 2:
        return []
    recurring = _joined_by(ids, pd.Series(parents, ids.index).add("/"))
    if recurring.mean() <= 0.5:
        return []
    depth = pd.Series(parents).str.count("/").mode()[0]
    apart = pattern_flag(f"^({'[^/]+/' * depth}[^/]+)/")
    summary = f"{recurring.sum():,} patients' folders occur in several places"
    remedy = f"Each counts as one patient. If they are different people, give {apart}."
    names = recurring.index[recurring]
    return [Notice.naming("recurring-patients", summary, names, remedy, option="patient_pattern")]


def _divided_by_column(
    column: "pd.Series[str]", ids: "pd.Series[str]", origin: str
) -> list[Notice]:
    """A warning if a guessed column, such as a study's id, divides the patients found elsewhere."""
    if not origin or not (divided := _joined_by(ids, column)).any():
        return []
    summary = f"By {origin}, {divided.sum():,} patients have several ids in the table"
    remedy = (
        "The table was followed, so one person may be on both sides of the split. To go by "
        f"{origin}, remove the table's column of ids. To confirm it, name it with --patient-column."
    )
    return [Notice.naming("column-divides-patients", summary, divided.index[divided], remedy)]


def _offer(cases: pd.DataFrame) -> Notice | None:
    if (pattern := suggest_pattern(cases)) is None:
        return None
    ids = ids_by_pattern(cases["image"], pattern)
    sharing = cases["image"][ids == ids[(ids != "") & ids.duplicated()].iloc[0]]
    summary = "The paths seem to hold a patient id that repeats, and it was not used"
    remedy = (
        f"To keep each patient on one side of the split, give {pattern_flag(pattern)} "
        f"({ids[ids != ''].nunique():,} patients). If it is no id, give {_TO_IGNORE}."
    )
    examples = tuple(sharing[:2])
    return Notice("ids-in-paths", summary, remedy, examples, option="patient_pattern")
