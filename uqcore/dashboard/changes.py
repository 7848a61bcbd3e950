"""Every change that a visitor can make to the cache. Each asks for permission itself."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from uqcore.backbones.catalogue import BACKBONES, BASELINE
from uqcore.dashboard.origins import permitted
from uqcore.dashboard.permissions import require_changes
from uqcore.data.archives import unpack_upload
from uqcore.errors import UserError, unknown
from uqcore.pipeline import background
from uqcore.pipeline.background import Request
from uqcore.store import jobs
from uqcore.store.atomic import CannotWrite
from uqcore.store.cache import Cache, file_name

_ONE_AT_A_TIME = threading.RLock()


@dataclass(frozen=True)
class Staged:
    """An unpacked upload that has no name yet. Its files last as long as this does."""

    holder: TemporaryDirectory[str]
    folder: Path


@contextmanager
def _changing(cache: Cache) -> Iterator[None]:
    require_changes(cache)
    try:
        with _ONE_AT_A_TIME:
            yield
    except OSError as error:
        raise CannotWrite(f"Cannot change the cache: {error.strerror}.") from error


def stage(cache: Cache, content: bytes) -> Staged:
    require_changes(cache)
    holder = jobs.staging_folder(cache)
    try:
        return Staged(holder, unpack_upload(content, Path(holder.name, "upload")))
    except UserError:
        holder.cleanup()
        raise


def add_dataset(cache: Cache, request: Request, staged: Staged | None = None) -> None:
    name = request["name"]
    with _changing(cache):
        if cache.files(name):
            raise UserError(
                f"There is already a data set called '{name}'. Choose another name, or use "
                "'Add a backbone' on its card."
            )
        _check_backbones(request)
        file_name(background.job_name(name))  # Refuses a name too long, before any file moves.
        background.refuse_if_busy(cache, name)
        if name in jobs.unfinished(cache) and cache.uploads(name).exists():
            shutil.rmtree(cache.uploads(name))
        if staged:
            staged.folder.rename(cache.uploads(name))
            staged.holder.cleanup()
        run(cache, request)


def run(cache: Cache, request: Request) -> None:
    with _changing(cache):
        _check_backbones(request)
        # The baseline goes first: it gives something to look at within seconds.
        backbones = sorted(request["backbone"], key=lambda name: name != BASELINE)
        background.start(cache, permitted(cache, request) | {"backbone": backbones})


def _check_backbones(request: Request) -> None:
    if not request["backbone"]:
        raise UserError("Choose at least one backbone.")
    for name in request["backbone"]:
        if name not in BACKBONES:
            raise unknown("backbone", name, BACKBONES)


def cancel(cache: Cache, dataset: str) -> None:
    with _changing(cache):
        background.cancel(cache, dataset)


def dismiss(cache: Cache, dataset: str) -> None:
    """Forgets how a data set's last run ended."""
    with _changing(cache):
        background.refuse_if_running(cache, dataset)
        jobs.forget_job(cache, background.job_name(dataset))


def remove(cache: Cache, dataset: str, backbone: str | None = None) -> None:
    with _changing(cache):
        dismiss(cache, dataset)
        cache.remove(dataset, backbone)
