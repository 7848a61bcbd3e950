"""First views as JSON files, each named for the studies that it rests on and for its own bytes."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from uqcore.store.atomic import commit, digest_of, scratch_file
from uqcore.temporary import sweep


def _ids(study_files: Sequence[Path]) -> str:
    return "-".join(sorted(path.name.split(".")[1] for path in study_files))


def _resting_on(folder: Path, study_file: Path) -> list[Path]:
    paths = sorted(folder.glob("[!.]*.*.json"))
    return [path for path in paths if _ids([study_file]) in path.name.split(".")[0].split("-")]


def read_first_views(folder: Path, study_file: Path) -> list[bytes]:
    """The content of each undamaged file that bears on this study."""
    contents = []
    for path in _resting_on(folder, study_file):
        with suppress(OSError):
            content = path.read_bytes()
            if hashlib.sha256(content).hexdigest().startswith(path.name.split(".")[1]):
                contents.append(content)
    return contents


def write_first_views(folder: Path, study_files: Sequence[Path], text: str) -> None:
    """Stores a file, in place of any earlier one of the same studies."""
    with scratch_file(folder) as scratch:
        scratch.write_text(text, "utf-8")
        path = folder / f"{_ids(study_files)}.{digest_of(scratch)}.json"
        commit(scratch, path)
    sweep(folder)
    is_current = all(map(Path.exists, study_files))  # One may have been removed meanwhile.
    for other in folder.glob(f"{_ids(study_files)}.*.json"):
        if other != path or not is_current:
            with suppress(OSError):
                other.unlink()


def remove_first_views(folder: Path, study_file: Path) -> None:
    for path in _resting_on(folder, study_file):
        with suppress(OSError):
            path.unlink()
