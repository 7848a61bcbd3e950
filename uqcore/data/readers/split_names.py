"""The many names of train, val and test."""

import re

from uqcore.data.spelling import alphanumeric_key

_SPELLINGS = {
    "train": "train|training",
    "val": "val|valid|validation|validate|dev|tune|tuning",
    "test": "test|testing|holdout|holdouttest|heldout|calibration",
}


def split_named(name: str) -> str | None:
    """The split that a name such as 'Training', 'valid' or 'b. Testing Set' means, if any."""
    bare = alphanumeric_key(re.sub(r"^\w[.)]\s+", "", name))
    for split, spellings in _SPELLINGS.items():
        if re.fullmatch(f"({spellings})(set|data|images|split)?", bare):
            return split
    return None
