"""Where a data set's images came from, and whether the dashboard may read them again.

A cache may come from another machine, so nothing that it says of a source is taken on trust.
"""

import os
import shlex
from pathlib import Path

from uqcore.dashboard.auth.permissions import under_root
from uqcore.data.datasets.catalogue import DATASETS
from uqcore.data.images.discovery import visible_entries
from uqcore.data.tables.sheets import SHEET_SUFFIXES
from uqcore.errors import UserError
from uqcore.pipeline.jobs import Request, job_name
from uqcore.store.cache import Cache
from uqcore.store.jobs import read_request
from uqcore.store.records import StudyInfo

COLUMNS = ("image", "label", "patient", "split")
_TEXTS = ("name", "modality", "labels", "precision", *(f"{kind}_column" for kind in COLUMNS))
_NUMBERS = ("limit", "seed")
_SWITCHES = ("per_image", "unseen", "images")
_ARGUMENTS = {*_TEXTS, *_NUMBERS, "source", "backbone", "order", "per_image", "features"}
_ONLY_BY_COMMAND = "This data set was made in a way that only the command line can repeat."
_IMPORTED = "This data set was imported as a table of numbers, so there are no images to embed."


def source_in(folder: Path) -> Path:
    """An upload is its folder, unless that holds just one .npz file."""
    inside = visible_entries(folder)
    return inside[0] if [path.suffix for path in inside] == [".npz"] else folder


def permitted(cache: Cache, request: Request) -> Request:
    """The request, with its source an upload, a named set or a place under the data root."""
    if not set(request) <= _ARGUMENTS:
        raise UserError(_ONLY_BY_COMMAND)
    source, labels = request["source"], request.get("labels")
    upload = cache.uploads(request["name"])
    if upload.is_dir() and not upload.is_symlink():  # By name, since the cache may have moved.
        if labels:
            labels = upload / os.path.relpath(labels, source)
            if not labels.resolve().is_relative_to(upload.resolve()):
                raise UserError(_ONLY_BY_COMMAND)
        source = source_in(upload)
    elif source.casefold() in DATASETS and not Path(source).exists():
        labels = labels and under_root(Path(labels).absolute())
    else:
        source = under_root(Path(source).absolute())
        labels = labels and under_root(Path(labels).absolute())
        if source.suffix.lower() in SHEET_SUFFIXES:
            under_root(source.parent)  # Its images are read from there.
    return request | {"source": str(source), "labels": str(labels) if labels else None}


def unfinished_request(cache: Cache, dataset: str) -> Request | None:
    """What would run a data set that has no study yet. None if its source is not known."""
    if request := read_request(cache, job_name(dataset)):
        return request
    upload = cache.uploads(dataset)
    return {"source": str(upload), "name": dataset} if upload.is_dir() else None


def request_of(info: StudyInfo) -> Request:
    """What would run a study's cases again, read from the command that it records."""
    if not info.model:
        raise UserError(_IMPORTED)
    try:
        _, verb, *words = shlex.split(info.command)
        request: Request = {"source": words.pop(0)} if verb == "run" else {}
        request |= _flags(words)
    except (ValueError, IndexError) as error:
        raise UserError(_ONLY_BY_COMMAND) from error
    if verb == "demo" and info.known_as and "data" not in request:
        request["source"] = info.known_as
    if "source" not in request:
        raise UserError(_ONLY_BY_COMMAND)
    # Both speak of that study's own model, and say nothing of the next one.
    request.pop("weights", None)
    request.pop("unseen", None)
    if request.pop("images", False):
        request["features"] = False
    if "order" in request:  # The command joins the classes with commas, which a name may hold.
        request["order"] = list(info.classes)
    return request | {"name": info.dataset}


def _flags(words: list[str]) -> Request:
    flags: Request = {}
    while words:
        name = words.pop(0).removeprefix("--").replace("-", "_")
        if name in _SWITCHES:
            flags[name] = True
        else:
            flags[name] = (int if name in _NUMBERS else str)(words.pop(0))
    return flags
