"""Studies of part of a data set, made with --limit, which must not pass for the whole."""

import re
from collections.abc import Sequence

from uqcore.store.records import About

TRIAL_SUFFIX = "-trial"
"""Ends the name of a sample that is stored beside the full study."""
# The note is the only record of the limit that every stored study has.
_LIMIT_NOTE = re.compile(r"Limited to (\d+) of (\d+) images\.")


def sample_mark(about: About) -> str:
    """Words such as 'sample of 80 of 516 images'. Empty for a study of every image."""
    for note in about.notes:
        if counts := _LIMIT_NOTE.fullmatch(note):
            return f"sample of {int(counts[1]):,} of {int(counts[2]):,} images"
    return ""


def repeated_samples(studies: Sequence[About]) -> set[str]:
    """The names of the samples whose data set is also among `studies` in full."""

    def origin(about: About) -> str:
        return about.known_as or about.dataset.removesuffix(TRIAL_SUFFIX)

    in_full = {origin(about) for about in studies if not sample_mark(about)}
    return {about.dataset for about in studies if sample_mark(about) and origin(about) in in_full}
