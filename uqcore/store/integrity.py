"""A quick look for damage anywhere in a DuckDB file, which DuckDB only notices where it reads."""

from pathlib import Path

import numpy as np

BLOCK_BYTES = 65536
_HEADER_BYTES = 3 * 4096
_BLOCKS_AT_ONCE = 16
# A block begins with the checksum of its other 64-bit words: the seed, XOR each times the factor.
_SEED, _FACTOR = np.uint64(5381), np.uint64(0xBF58476D1CE4E5B9)


def size_of(blocks: int) -> int:
    return _HEADER_BYTES + blocks * BLOCK_BYTES


def checksums_match(path: Path) -> bool:
    """False is only a suspicion, since a block that is not in use may hold anything."""
    try:
        with path.open("rb") as file:
            file.seek(_HEADER_BYTES)
            while content := file.read(_BLOCKS_AT_ONCE * BLOCK_BYTES):
                words = np.frombuffer(content, "<u8").reshape(-1, BLOCK_BYTES // 8)
                sums = np.bitwise_xor.reduce(words[:, 1:] * _FACTOR, axis=1) ^ _SEED
                if (sums != words[:, 0]).any():
                    return False
    except (OSError, ValueError):  # Gone, or it ends within a block.
        return False
    return True
