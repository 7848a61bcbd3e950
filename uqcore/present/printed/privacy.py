"""A report is passed around, and a file's name may be a patient's."""

import re
from collections.abc import Sequence

from uqcore.study import Study

WITHHELD = "[file]"


def without_file_names(text: str, studies: Sequence[Study]) -> str:
    """Warnings and notes name a few images as examples."""
    stored = [study.stored for study in studies]
    names = {name for own in stored for name in (*own.cases["image"], *own.skipped) if name in text}
    if not names:
        return text
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?<![^\s(])(?:{longest_first})(?![^\s,.:)])", WITHHELD, text)
