"""Choosing among stored studies by their descriptions, and opening the chosen one."""

import os
from collections.abc import Sequence

from uqcore.errors import UserError
from uqcore.store.cache import Cache, StudyFile
from uqcore.study.study import Study


def comparable(file: StudyFile, files: Sequence[StudyFile]) -> list[StudyFile]:
    """The studies of the same cases, labels and roles, this one among them."""
    cases_key = file.dataset, file.info.fingerprint
    return [each for each in files if (each.dataset, each.info.fingerprint) == cases_key]


def rivals_of(file: StudyFile, files: Sequence[StudyFile]) -> list[StudyFile]:
    """The other comparable studies, the best on `tune` first."""
    others = [each for each in comparable(file, files) if each != file]
    return sorted(others, key=lambda each: min(each.info.tune_nll.values()))


def recommended_file(files: Sequence[StudyFile]) -> StudyFile:
    """The study with the lowest NLL on `tune`, among those with the latest one's cases."""
    latest = max(files, key=lambda file: file.info.created).info.fingerprint
    alike = [file for file in files if file.info.fingerprint == latest]
    return min(alike, key=lambda file: min(file.info.tune_nll.values()))


def open_study(
    name: str, backbone: str | None = None, *, cache: str | os.PathLike[str] | None = None
) -> Study:
    """A stored study. With no backbone, the data set's recommended one."""
    store = Cache.at(cache)
    files, _ = readable_files(store, name, backbone)
    return Study(store, recommended_file(files))


def readable_files(
    store: Cache, name: str, backbone: str | None
) -> tuple[list[StudyFile], list[str]]:
    """Every study of a data set, or one backbone's, and what is wrong with those left out."""
    files = store.find(name, backbone)
    if backbone is not None:
        return files, []
    files, errors = store.readable(name)
    if not files:
        raise UserError(" ".join(errors))
    return files, errors
