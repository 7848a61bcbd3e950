"""The sign-ins that were ended before they expired, as an empty file each."""

import logging
import time
from contextlib import suppress
from pathlib import Path

from uqcore.store.cache import Cache

_RETENTION_SECONDS = 7 * 24 * 3600
"""Far longer than a sign-in lasts, whatever the provider's clock says."""
_unwritten: set[Path] = set()


def sign_outs_folder(cache: Cache) -> Path:
    return cache.root / "sign-outs"


def record_sign_out(cache: Cache, sign_in_id: str) -> None:
    """Records a sign-out in the cache, or in memory where that cannot be written."""
    record = sign_outs_folder(cache) / sign_in_id
    try:
        record.parent.mkdir(parents=True, exist_ok=True)
        record.touch()
    except OSError as error:
        _unwritten.add(record)
        logging.getLogger(__name__).warning("A sign-out is kept in memory only: %s", error)
    for earlier in record.parent.glob("*"):
        with suppress(OSError):
            if time.time() - earlier.stat().st_mtime > _RETENTION_SECONDS:
                earlier.unlink()


def is_signed_out(cache: Cache, sign_in_id: str) -> bool:
    record = sign_outs_folder(cache) / sign_in_id
    return record in _unwritten or record.exists()
