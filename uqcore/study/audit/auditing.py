"""A study's audit: computed on first need, and then read from the cache."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from threading import Lock
from weakref import WeakKeyDictionary

from uqcore.stats.backend import NUMPY, Backend
from uqcore.store.atomic import CannotWrite
from uqcore.store.audits import read_audit, write_audit
from uqcore.store.cache import Cache, StudyFile
from uqcore.store.records import StudyInfo
from uqcore.store.shards import Shards
from uqcore.study.audit.records import Audit
from uqcore.study.study import Study

VERSION = 1
"""Raise it when a check's method or words change, so that stored audits are made again."""

_known: WeakKeyDictionary[Study, dict[Path, Audit]] = WeakKeyDictionary()
"""Spares a read-only cache from computing the audit for every page."""
_computing = Lock()


def audit(study: Study, backend: Backend = NUMPY) -> Audit:
    """The study's audit. The first call can take a minute or two in a large study."""
    if known := stored_audit(study):
        return known
    with _computing:  # One at a time: a second tab waits for the first one's result.
        return stored_audit(study) or _computed(study, backend)


def stored_audit(study: Study) -> Audit | None:
    """The study's audit if it has been computed, without computing it."""
    path, known = audit_path(study.cache, study.file), _known.setdefault(study, {})
    if path not in known and (text := read_audit(path)):
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            known[path] = Audit.from_fields(json.loads(text))
    return known.get(path)


def _computed(study: Study, backend: Backend) -> Audit:
    from uqcore.study.audit.checks import CHECKS  # scikit-learn is slow to import.
    from uqcore.study.audit.inputs import AuditInputs

    path, inputs = audit_path(study.cache, study.file), AuditInputs(study, backend)
    fresh = Audit({kind: check(inputs) for kind, check in CHECKS.items()})
    text = json.dumps(asdict(fresh), allow_nan=False)
    # A mended shard gets its old name, so what a damaged one gave must not be kept.
    is_whole = all(shards.is_whole() for shards in input_shards(study.cache, study.info))
    if study.file.path.exists() and is_whole:
        with suppress(CannotWrite):
            write_audit(path, text)
    _known[study][path] = Audit.from_fields(json.loads(text))
    return _known[study][path]


def audit_path(cache: Cache, file: StudyFile) -> Path:
    """Where an audit is stored, named for all that it depends on."""
    # A shard's name is the hash of its bytes.
    names = [each.name for shards in input_shards(cache, file.info) for each in shards.files()]
    key = hashlib.sha256(json.dumps([VERSION, names]).encode()).hexdigest()[:8]
    return cache.audits(file.dataset) / f"{file.path.stem}.{key}.json"


def input_shards(cache: Cache, info: StudyInfo) -> list[Shards]:
    """What the checks read besides the study's file. An audit is made again if any changes."""
    shards = [cache.thumbnails(info.dataset), cache.facts(info.dataset)]
    if info.embedding_key:
        datasets = filter(None, [info.dataset, info.origin.get("study")])
        shards += [cache.embeddings(each, info.embedding_key, info.mode) for each in datasets]
    return shards
