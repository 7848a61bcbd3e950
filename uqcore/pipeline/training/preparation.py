"""From a source as read to cases with content hashes and roles."""

import hashlib
import json
import re
from collections import Counter, defaultdict
from dataclasses import replace
from functools import partial

from uqcore.data.checks import data_warnings
from uqcore.data.images.decoding import UnreadableImage
from uqcore.data.parallel import MIN_CORES, attempt, in_processes, in_threads, usable_cores
from uqcore.data.source import Files, Source
from uqcore.errors import UserError, listing
from uqcore.notices import DECODING, Notice, texts
from uqcore.pipeline.config import Settings

MAX_UNREADABLE_SHARE = 0.1
_ALWAYS_TOLERATED = 5
_REPEATS_TRIED = 10
_PROCESSES_FROM = 20_000
_FRAME_COUNT = re.compile(r"holds \d+ frames")


def with_hashes(source: Source, settings: Settings) -> Source:
    if source.pixels is None or "hash" in source.cases:
        return source
    images, hashes, unreadable = source.cases["image"].tolist(), [], {}
    many = len(images) >= _PROCESSES_FROM and usable_cores() >= MIN_CORES
    spread = in_processes if many and isinstance(source.pixels, Files) else in_threads
    for image, found in zip(images, spread(source.pixels.hashers(images), 64), strict=True):
        if isinstance(found, UnreadableImage):
            unreadable[image] = str(found)
        hashes.append(str(found))
        if len(hashes) % 64 == 1:
            settings.reporter.progress(f"Reading {source.name}", len(hashes), len(images))
    if isinstance(source.pixels, Files):
        unreadable = _repeated_faults(source.pixels, images, hashes) | unreadable
    stop_if_many(unreadable, len(images))
    return replace(source, cases=source.cases.assign(hash=hashes)).without(unreadable)


def _repeated_faults(files: Files, images: list[str], hashes: list[str]) -> dict[str, str]:
    """A failed copy leaves many identical files, which embedding would count as one fault."""
    repeated = [own for own, count in Counter(hashes).most_common(_REPEATS_TRIED) if count > 1]
    loaders = files.loaders([images[hashes.index(own)] for own in repeated])
    tried = zip(repeated, (attempt(partial(load, 1)) for load in loaders), strict=True)
    faults = {own: str(found) for own, found in tried if isinstance(found, UnreadableImage)}
    return {image: faults[own] for image, own in zip(images, hashes, strict=True) if own in faults}


def stop_if_many(unreadable: dict[str, str], images: int) -> None:
    """So many faults are rarely accidents, and what is left may be a biased sample."""
    if len(unreadable) > max(_ALWAYS_TOLERATED, MAX_UNREADABLE_SHARE * images):
        examples = listing((f"{image} ({why})" for image, why in unreadable.items()), 3)
        raise UserError(
            f"Stopped: at least {len(unreadable)} of {images} images cannot be read, such as "
            f"{examples}. Copy or export them again, or move them out of the folder."
        )


def skipped_lines(skipped: dict[str, str]) -> list[str]:
    by_reason = defaultdict(list)
    for image, reason in skipped.items():
        by_reason["name no image in the folder" if reason.startswith("row ") else reason].append(
            image
        )
    return [
        f"Skipped {len(names)} ({why}): {listing(names, 5)}." for why, names in by_reason.items()
    ]


def decoding_notices(notes: dict[str, str]) -> tuple[Notice, ...]:
    """From each image's note. Clips of many lengths make one notice, and not one each."""
    by_kind = defaultdict(list)
    for image, note in notes.items():
        by_kind[_FRAME_COUNT.sub("holds several frames", note)].append(image)
    notices = []
    for kind, images in by_kind.items():
        alike = len({notes[image] for image in images}) == 1
        count = "One image" if len(images) == 1 else f"{len(images):,} images"
        notice = Notice.naming(DECODING, count, images, notes[images[0]] if alike else kind)
        notices.append(replace(notice, severity="note"))
    return tuple(notices)


def announce(source: Source, settings: Settings) -> None:
    reporter = settings.reporter
    reporter.plan(source)
    for note in source.notes:
        reporter.note(note)
    checks = data_warnings(source.cases, source.classes, settings.per_image)
    for warning in [*skipped_lines(source.skipped), *source.warnings, *texts(checks)]:
        reporter.warn(warning)


def fingerprint(source: Source, settings: Settings) -> str:
    """Studies that share it were scored on the same cases, in the same roles and resamples."""
    heading = [source.classes, source.task.multi_label, settings.per_image, settings.seed]
    digest = hashlib.sha256(json.dumps(heading).encode())
    for column in ("image", "hash", "patient", "role", "labels"):
        digest.update(json.dumps(source.cases[column].tolist(), default=int).encode())
    return digest.hexdigest()[:32]


def request(source: Source, settings: Settings) -> str:
    """The fingerprint, and all else that a stored study takes from its source."""
    columns = source.columns.reindex(source.cases.index)
    digest = hashlib.sha256(fingerprint(source, settings).encode())
    digest.update(
        json.dumps([source.modality, source.task.ordered, list(columns.columns)]).encode()
    )
    for name in columns.columns:
        digest.update(json.dumps(columns[name].tolist()).encode())
    return digest.hexdigest()[:32]
