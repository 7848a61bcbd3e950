"""Patients and subgroup columns from the headers of a source's DICOM files."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from uqcore.data.images.formats import format_of, is_dicom
from uqcore.data.parallel import MIN_CORES, in_processes, in_threads, usable_cores
from uqcore.data.source import Files, Source
from uqcore.data.spelling import alphanumeric_key, unify_spelling
from uqcore.notices import Notice

_COLUMNS = ("sex", "age", "view", "maker", "institution")
_PREFIX = "dicom "
_SAMPLE_SIZE, _MIN_FILES_FOR_PROCESSES = 50, 10_000
_CONFLICTING_SHARE = 0.2


def read_headers(source: Source) -> pd.DataFrame:
    """The `DicomFields` of each case that is a DICOM file, under the case's index."""
    if not isinstance(source.pixels, Files):
        return pd.DataFrame()
    root = source.pixels.root
    images = _possible_dicom(root, source.cases["image"])
    if images.empty:
        return pd.DataFrame()
    from uqcore.data.images.dicom_fields import read_fields  # pydicom is slow to import.

    many = len(images) >= _MIN_FILES_FOR_PROCESSES and usable_cores() >= MIN_CORES
    work = (partial(read_fields, root / image) for image in images)
    outcomes = zip(images.index, (in_processes if many else in_threads)(work, 256), strict=True)
    records = {case: vars(fields) for case, fields in outcomes if fields}
    return pd.DataFrame(list(records.values()), index=list(records))


def _possible_dicom(root: Path, images: "pd.Series[str]") -> "pd.Series[str]":
    """The images with a suffix that a sample shows to be DICOM's. It spares opening every PNG."""
    by_suffix = defaultdict(list)
    for position, image in enumerate(names := images.tolist()):
        suffix = image[image.rfind(".") :].lower() if "." in image else ""
        by_suffix[suffix if suffix[1:].isalpha() else ""].append(position)
    chosen = []
    for suffix, positions in by_suffix.items():
        sample = positions[:: max(1, len(positions) // _SAMPLE_SIZE)]
        if not suffix or any(is_dicom(root / names[position]) for position in sample):
            chosen += positions
    return images.iloc[sorted(chosen)]


def with_header_columns(source: Source, headers: pd.DataFrame) -> Source:
    """The source with a column for each field that some file fills. The user's keep their names."""
    taken = {alphanumeric_key(name) for name in source.columns.columns}
    added = {}
    for field in _COLUMNS:
        name = _PREFIX + field if field in taken else field
        if (
            field in headers
            and (headers[field] != "").any()
            and alphanumeric_key(name) not in taken
        ):
            added[name] = headers[field].reindex(source.columns.index, fill_value="")
    if not added:
        return source
    return replace(
        source,
        columns=source.columns.assign(**added),
        header_columns=tuple(added),
        notes=(*source.notes, f"Columns from the DICOM headers: {', '.join(added)}."),
    )


def header_value(content: bytes, column: str) -> str:
    """What a new file would have in a column made by `with_header_columns`, or empty text."""
    field = column.casefold().removeprefix(_PREFIX)
    if field not in _COLUMNS or format_of(content) != "DICOM":
        return ""
    from uqcore.data.images.dicom_fields import fields_of_content

    return getattr(fields_of_content(content), field, "")


def patients_in_headers(headers: pd.DataFrame) -> tuple["pd.Series[str]", list[Notice]]:
    """The ids of the files that have one, and any doubt. Ids that are all the same are none."""
    if headers.empty:
        return pd.Series(dtype=str), []
    named = headers[~headers["patient"].isin(_placeholders(set(headers["patient"])))]
    named = named.assign(patient=unify_spelling(named["patient"]))
    if named["patient"].nunique() < 2:
        state = "blank or a placeholder" if named.empty else "the same"
        summary = f"PatientID is {state} in every DICOM file, as after anonymising, so it is unused"
        remedy = "If the paths hold the patient, give --patient-pattern, or else a table of them."
        notice = Notice("anonymised-ids", summary, remedy, option="patient_pattern")
        return pd.Series(dtype=str), [notice]
    # An id is unique only within its issuer. One file with no issuer could belong to any.
    issuers = pd.Series(unify_spelling(named["issuer"]), named.index)
    all_issued = (issuers != "").groupby(named["patient"]).transform("all")
    reissued = all_issued & (issuers.groupby(named["patient"]).transform("nunique") > 1)
    ids = named["patient"].mask(reissued, named["patient"] + " (" + issuers + ")")
    return _across_institutions(named.assign(patient=ids))


def _placeholders(ids: set[str]) -> list[str]:
    """The ids that stand for nobody. ANON000 is somebody where ANON001 follows it."""
    from uqcore.data.images.dicom_fields import is_placeholder

    return [
        text
        for text in filter(is_placeholder, ids)
        if not text.endswith("0") or ids.isdisjoint(text[:-1] + digit for digit in "123456789")
    ]


def _across_institutions(named: pd.DataFrame) -> tuple["pd.Series[str]", list[Notice]]:
    """Parts an id that two institutions use only on evidence: joining strangers leaks nothing."""
    ids, sites = named["patient"], pd.Series(unify_spelling(named["institution"]), named.index)
    shared = sites.where(sites != "").groupby(ids).transform("nunique") > 1
    if not shared.any():
        return ids, []
    traits = named.loc[shared, ["sex", "person"]]
    conflicts = (traits.where(traits != "").groupby(ids).nunique() > 1).any(axis=1)
    summary = f"{len(conflicts):,} DICOM patient ids occur at more than one institution"
    if conflicts.mean() >= _CONFLICTING_SHARE:
        remedy = "Sexes or birth dates differ under them, so each institution's are other people."
        notice = Notice.naming("ids-parted-by-site", summary, conflicts.index, remedy)
        apart = ids.mask(shared & (sites != ""), ids + " (" + sites + ")")
        return apart, [replace(notice, severity="note")]
    remedy = (
        "Each counts as one patient. If the institutions only number their patients alike, give "
        "a table with a patient column, or --patient-pattern."
    )
    return ids, [Notice.naming("ids-at-several-sites", summary, conflicts.index, remedy)]
