"""Studies of part of a data set, made with --limit, which must not pass for the whole."""

import re
from collections.abc import Sequence

from uqcore.store.records import StudyInfo

TRIAL_SUFFIX = "-trial"
"""Ends the name of a sample that is stored beside the full study."""
# The note is the only record of the limit that every stored study has.
_LIMIT_NOTE = re.compile(r"Limited to (\d+) of (\d+) images\.")


def sample_mark(info: StudyInfo) -> str:
    """Words such as 'sample of 80 of 516 images'. Empty for a study of every image."""
    for note in info.notes:
        if counts := _LIMIT_NOTE.fullmatch(note):
            return f"sample of {int(counts[1]):,} of {int(counts[2]):,} images"
    return ""


def repeated_samples(studies: Sequence[StudyInfo]) -> set[str]:
    """The names of the samples whose data set is also among `studies` in full."""

    def origin(info: StudyInfo) -> str:
        return info.known_as or info.dataset.removesuffix(TRIAL_SUFFIX)

    in_full = {origin(info) for info in studies if not sample_mark(info)}
    return {info.dataset for info in studies if sample_mark(info) and origin(info) in in_full}
