"""The layout of the cache folder: finding, saving and removing studies."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from uqcore.errors import UserError, listing, unknown
from uqcore.store.atomic import CannotWrite, commit, digest_of, scratch_file, stamp_of
from uqcore.store.audits import remove_audits
from uqcore.store.bags import BagReader
from uqcore.store.connections import one_connection
from uqcore.store.first_views import remove_first_views
from uqcore.store.records import StoredStudy, StudyInfo
from uqcore.store.shards import Shards
from uqcore.store.study_file import (
    DamagedStudy,
    UnreadableStudy,
    check_study,
    names_in,
    read_info,
)
from uqcore.store.study_writer import write_study
from uqcore.store.tiles import TileFiles
from uqcore.temporary import file_lock, sweep

CACHE_VARIABLE = "UQCORE_CACHE"
CACHE_HELP = f"Default: ${CACHE_VARIABLE}, else ./data_cache."
_LONGEST_NAME = 200
_PER_DATASET_FOLDERS = (
    "studies",
    "embeddings",
    "thumbnails",
    "facts",
    "audits",
    "first-views",
    "uploads",
    "locks",
)
_damage_by_file: dict[tuple[Path, object], str] = {}
"""What a thorough check found in a file with that stamp. Empty if it is whole."""


def file_name(name: str) -> str:
    """Any text, percent-encoded as one safe path component. `unquote` reverses it."""
    quoted = "".join(
        c if c.isalnum() or c in "-_" else "".join(f"%{byte:02X}" for byte in c.encode())
        for c in name.encode(errors="replace").decode()
    )
    if not name.strip() or len(quoted.encode()) > _LONGEST_NAME:
        raise UserError(f"The name '{name[:40]}' is empty or too long. Choose another.")
    return quoted


@dataclass(frozen=True)
class StudyFile:
    """A stored study's file. A path never holds another study, so it is a safe cache key."""

    dataset: str
    backbone: str
    path: Path

    @cached_property
    def info(self) -> StudyInfo:
        """The study's description. Once read it is kept, so the file may be removed meanwhile."""
        return _cached_info(self.path, stamp_of(self.path))

    def check(self, thorough: bool) -> None:
        """Raises if it cannot be opened. Damage that a thorough check found stays known."""
        _ = self.info
        key = self.path, stamp_of(self.path)
        if thorough and key not in _damage_by_file:
            try:
                check_study(self.path)
                _damage_by_file[key] = ""
            except DamagedStudy as error:
                _damage_by_file[key] = str(error)
        if _damage_by_file.get(key):
            raise DamagedStudy(_damage_by_file[key])


@lru_cache(maxsize=1024)
def _cached_info(path: Path, stamp: object) -> StudyInfo:
    return read_info(path)


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def at(cls, folder: str | os.PathLike[str] | None = None) -> "Cache":
        root = Path(folder or os.environ.get(CACHE_VARIABLE) or "data_cache").expanduser()
        if root.is_file():
            raise UserError(f"The cache must be a folder, and {root} is a file.")
        return cls(root.resolve())

    def files(self, dataset: str | None = None) -> list[StudyFile]:
        """The newest file of each study."""
        folder = "*" if dataset is None else file_name(dataset)
        paths = sorted((self.root / "studies").glob(f"{folder}/[!.]*.*.duckdb"))
        studies = (StudyFile(*names_in(path), path) for path in paths)
        return list({(file.dataset, file.backbone): file for file in studies}.values())

    def readable(
        self, dataset: str | None = None, thorough: bool = False
    ) -> tuple[list[StudyFile], list[str]]:
        """The studies that open, and what is wrong with each of the others.

        One data set's files are always checked to the last byte. A whole cache may be gigabytes.
        """
        files, good, errors = self.files(dataset), [], []
        for file in files:
            try:
                file.check(thorough or dataset is not None)
                good.append(file)
            except UnreadableStudy as error:
                errors.append(str(error))
        if errors and self.files(dataset) != files:  # One was removed or rerun meanwhile.
            return self.readable(dataset, thorough)
        return good, errors

    def reading(self) -> AbstractContextManager[None]:
        """A block in which opening many small studies is quicker."""
        return one_connection([file.path for file in self.files()])

    def find(self, dataset: str, backbone: str | None = None) -> list[StudyFile]:
        """A data set's studies, or one of them. Finding none is an error that lists the choices."""
        files = self.files(dataset)
        if not files:
            names = sorted({file.dataset for file in self.files()})
            if not names:
                raise UserError(
                    f"The cache {self.root} is empty. Run `uqcore demo` or `uqcore run`."
                )
            raise unknown("data set", dataset, names)
        chosen = [file for file in files if backbone in (None, file.backbone)]
        if not chosen:
            raise UserError(
                f"'{dataset}' has no study with the backbone '{backbone}'. It has: "
                f"{listing(file.backbone for file in files)}."
            )
        return chosen

    def save(self, study: StoredStudy) -> StudyFile:
        dataset, backbone = study.info.dataset, study.info.backbone
        folder = self.root / "studies" / file_name(dataset)
        sweep(folder)
        with scratch_file(folder) as scratch:
            write_study(study, scratch)
            # Later than every id here, even one from a machine whose clock ran ahead.
            ids = [path.name.split(".")[1][:16] for path in self._versions(dataset, backbone)]
            stamp = max([time.time_ns(), *(int(i, 16) + 1 for i in ids if _is_hex(i))])
            path = folder / f"{file_name(backbone)}.{stamp:016x}{digest_of(scratch)}.duckdb"
            commit(scratch, path)
        file = StudyFile(dataset, backbone, path)
        self.remove_stale_files(file)
        return file

    def remove_stale_files(self, current: StudyFile) -> None:
        """Removes this study's earlier files, and what killed runs of its data set left."""
        for old in self._versions(current.dataset, current.backbone):
            if old < current.path:
                with suppress(OSError):  # Windows keeps a file that a reader has open.
                    old.unlink()
                self._remove_results_of(current.dataset, old)
        embeddings = (self.root / "embeddings" / file_name(current.dataset)).glob("*/*")
        shards = self.thumbnails(current.dataset).folder, self.facts(current.dataset).folder
        for folder in (current.path.parent, *shards, self.root / "jobs", *embeddings):
            sweep(folder)

    def lock(
        self, dataset: str, backbone: str, waiting: Callable[[], None]
    ) -> AbstractContextManager[None]:
        """The lock that a run, an import or a validation holds while it makes a study."""
        return file_lock(self._locks(dataset) / f"{file_name(backbone)}.lock", waiting)

    def refuse_if_running(self, dataset: str, backbone: str | None = None) -> None:
        """Refuses a removal that would take a study or the embeddings from under a run."""

        def refuse() -> None:
            raise UserError(f"A run of '{dataset}' is in progress. Let it finish, or stop it.")

        others_stay = backbone and any(file.backbone != backbone for file in self.files(dataset))
        pattern = file_name(backbone) if backbone and others_stay else "*"
        for lock in self._locks(dataset).glob(f"{pattern}.lock"):
            with file_lock(lock, refuse):
                pass

    def remove(self, dataset: str, backbone: str | None = None) -> list[StudyFile]:
        """Deletes studies. With a data set's last study go its embeddings and thumbnails."""
        unfinished = backbone is None and any(map(Path.exists, self._folders(dataset)))
        files = self.files(dataset) if unfinished else self.find(dataset, backbone)
        self.refuse_if_running(dataset, backbone)
        try:
            for file in files:
                for path in self._versions(dataset, file.backbone):
                    path.unlink(missing_ok=True)
                    self._remove_results_of(dataset, path)
            if not self.files(dataset):
                for folder in filter(Path.exists, self._folders(dataset)):
                    shutil.rmtree(folder)
        except OSError as error:
            raise CannotWrite(f"Cannot remove {error.filename}: {error.strerror}.") from error
        return files

    def embeddings(self, dataset: str, key: str, mode: str) -> Shards:
        return Shards(
            self.root / "embeddings" / file_name(dataset) / file_name(key) / file_name(mode)
        )

    def embeddings_anywhere(self, key: str, mode: str = "*") -> list[Shards]:
        return [Shards(f) for f in sorted((self.root / "embeddings").glob(f"*/{key}/{mode}"))]

    def tiles(self, dataset: str, key: str, mode: str) -> TileFiles:
        return TileFiles(self.embeddings(dataset, key, mode).folder / "tiles")

    def tiles_anywhere(self, key: str, mode: str) -> list[TileFiles]:
        everywhere = self.embeddings_anywhere(file_name(key), file_name(mode))
        return [TileFiles(each.folder / "tiles") for each in everywhere]

    def bags(self, dataset: str, key: str, mode: str, tiled: bool) -> BagReader:
        return BagReader((self.tiles if tiled else self.embeddings)(dataset, key, mode))

    def thumbnails(self, dataset: str) -> Shards:
        return Shards(self.root / "thumbnails" / file_name(dataset))

    def crops(self, dataset: str) -> Shards:
        """Sharp pictures of slides' most telling tiles."""
        return Shards(self.thumbnails(dataset).folder / "crops")

    def crops_anywhere(self) -> list[Shards]:
        return [Shards(folder) for folder in sorted((self.root / "thumbnails").glob("*/crops"))]

    def thumbnails_anywhere(self) -> list[Shards]:
        return [Shards(folder) for folder in sorted((self.root / "thumbnails").glob("*"))]

    def audits(self, dataset: str) -> Path:
        return self.root / "audits" / file_name(dataset)

    def first_views(self, dataset: str) -> Path:
        return self.root / "first-views" / file_name(dataset)

    def facts(self, dataset: str) -> Shards:
        return Shards(self.root / "facts" / file_name(dataset))

    def facts_anywhere(self) -> list[Shards]:
        return [Shards(folder) for folder in sorted((self.root / "facts").glob("*"))]

    def uploads(self, dataset: str) -> Path:
        return self.root / "uploads" / file_name(dataset)

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    def disk_use(self, dataset: str) -> int:
        total = 0
        for folder in self._folders(dataset):
            for parent, _, names in os.walk(folder):
                for name in names:
                    with suppress(OSError):
                        total += os.path.getsize(os.path.join(parent, name))
        return total

    def _remove_results_of(self, dataset: str, study_file: Path) -> None:
        remove_audits(self.audits(dataset), study_file)
        remove_first_views(self.first_views(dataset), study_file)

    def _folders(self, dataset: str) -> list[Path]:
        return [self.root / kind / file_name(dataset) for kind in _PER_DATASET_FOLDERS]

    def _locks(self, dataset: str) -> Path:
        return self.root / "locks" / file_name(dataset)

    def _versions(self, dataset: str, backbone: str) -> list[Path]:
        folder = self.root / "studies" / file_name(dataset)
        return sorted(folder.glob(f"{file_name(backbone)}.*.duckdb"))


def _is_hex(text: str) -> bool:
    return bool(text) and set(text) <= set("0123456789abcdef")
