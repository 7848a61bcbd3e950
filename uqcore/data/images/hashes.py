"""What names an image's file, and the pixels that it decodes to, in the cache."""

import hashlib

DECODER_VERSION = 1
"""Part of every embedding's key. Raise it when the same file would decode to other pixels."""


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
