"""The few DICOM header fields that a study uses, read without touching the pixels."""

import hashlib
import io
import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import BinaryIO

import pydicom
from pydicom.filereader import read_partial
from pydicom.tag import Tag

from uqcore.data import limits
from uqcore.data.images.decoding import without_decoder_warnings
from uqcore.data.images.dicom import check_inflated_size, field_text
from uqcore.data.images.formats import is_dicom
from uqcore.data.spelling import alphanumeric_key

_DATES = ("StudyDate", "SeriesDate", "AcquisitionDate", "ContentDate")
_TAGS = [
    Tag(keyword)
    for keyword in (
        *("PatientID", "IssuerOfPatientID", "PatientName", "PatientBirthDate", "PatientSex"),
        *("PatientAge", "ViewPosition", "Manufacturer", "InstitutionName", *_DATES),
    )
]
_LAST_TAG = int(max(_TAGS))
_PLACEHOLDER = re.compile(
    r"(anon(ym(ous|i[sz]ed|e)?)?|deid(entified)?|unknown|unk|none|null|na|no|not(given|available)"
    r"|removed|redacted|hidden|default|dummy|test|patient|pat|subject|case|id|name)*0*|x+|9{4,}"
)
_UNITS_IN_A_YEAR = {"D": 365.25, "W": 365.25 / 7, "M": 12, "Y": 1, "": 1}
_MAX_AGE = 125


@dataclass(frozen=True)
class DicomFields:
    """What one file says of its patient and its making. Absent fields are empty text."""

    patient: str = ""
    issuer: str = ""
    sex: str = ""
    age: str = ""
    view: str = ""
    maker: str = ""
    institution: str = ""
    person: str = field(default="", repr=False)
    """A digest of the birth date, to tell two people under one id. It is never stored."""


def read_fields(path: Path) -> DicomFields | None:
    """A DICOM file's fields. None for any other file, and for one that decoding will report."""
    with suppress(OSError):
        if is_dicom(path) and path.stat().st_size <= limits.MAX_IMAGE_BYTES:
            with path.open("rb") as file:
                return _parsed(file)
    return None


def fields_of_content(content: bytes) -> DicomFields | None:
    """As `read_fields`, for a DICOM file's bytes."""
    return _parsed(io.BytesIO(content))


def _parsed(file: BinaryIO) -> DicomFields | None:
    # pydicom raises all sorts, and its messages may quote the header.
    with suppress(Exception), without_decoder_warnings():
        check_inflated_size(file)
        file.seek(0)
        header = read_partial(
            file, lambda tag, *_: int(tag) > _LAST_TAG, force=True, specific_tags=[*_TAGS]
        )
        sex, born = field_text(header, "PatientSex").upper()[:1], _date(header, "PatientBirthDate")
        return DicomFields(
            patient=_patient_id(header, born),
            issuer=_meaningful(field_text(header, "IssuerOfPatientID")),
            sex=sex if sex in "FMO" else "",
            age=_age(header, born),
            view=field_text(header, "ViewPosition").upper(),
            maker=_meaningful(field_text(header, "Manufacturer")),
            institution=_meaningful(field_text(header, "InstitutionName")),
            person=_digest(str(born)) if born else "",
        )
    return None


def is_placeholder(text: str) -> bool:
    """Whether it is empty, or what an anonymiser leaves behind."""
    return bool(_PLACEHOLDER.fullmatch(alphanumeric_key(text)))


def _meaningful(text: str) -> str:
    return "" if is_placeholder(text) else text


def _patient_id(header: pydicom.Dataset, born: date | None) -> str:
    """PatientID, or a digest of it where it spells out the name or the birth date."""
    key = alphanumeric_key(patient := field_text(header, "PatientID"))
    names = map(alphanumeric_key, re.split(r"[\^=, ]", field_text(header, "PatientName")))
    private = [name for name in names if len(name) > 1 and name.isalpha() and _meaningful(name)]
    if born:
        forms = ("%y%m%d", "%d%m%y", "%m%d%y", "%d%m%Y", "%m%d%Y")
        private += [born.strftime(form) for form in forms]
    return f"id-{_digest(key)}" if any(part in key for part in private) else patient


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def _date(header: pydicom.Dataset, keyword: str) -> date | None:
    with suppress(ValueError):
        day = date.fromisoformat(re.sub(r"\D", "", field_text(header, keyword))[:8])
        return day if day > date(1901, 1, 1) else None  # Anonymisers write the year 1900 or 1.
    return None


def _age(header: pydicom.Dataset, born: date | None) -> str:
    """Completed years, from PatientAge or else from the dates."""
    years, written = -1, field_text(header, "PatientAge").upper()
    stated = re.fullmatch(r"(\d{1,3}) ?([DWMY]?)", written)
    if stated and written != "000Y":  # A baby's age is in days or months, so that is a blank.
        years = int(int(stated[1]) / _UNITS_IN_A_YEAR[stated[2]])
    elif born and (taken := next(filter(None, (_date(header, name) for name in _DATES)), None)):
        years = taken.year - born.year - ((taken.month, taken.day) < (born.month, born.day))
    return str(years) if 0 <= years <= _MAX_AGE else ""
