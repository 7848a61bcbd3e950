"""`--patient-pattern`: the patient as a part of each image's path."""

import re
import shlex
import time
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd
import regex

from uqcore.data.spelling import unify_spelling
from uqcore.errors import UserError
from uqcore.notices import Notice

_EXAMPLE = r"For person12_film_3.png, give --patient-pattern 'person(\d+)_'."
_OPTION = "patient_pattern"
_SECONDS_FOR_A_PATH = 1
_SECONDS_FOR_ALL, _PATHS_IN_A_SECOND = 5, 10_000


def pattern_flag(pattern: str) -> str:
    """The flag as it is typed in a shell."""
    return f"--patient-pattern {shlex.quote(pattern)}"


def compiled(pattern: str) -> "regex.Pattern[str]":
    """The pattern, ready for use. `regex` takes the syntax of `re`, and can give up on a search."""
    try:
        re.compile(pattern)  # Its messages are the ones that users can look up.
        return regex.compile(pattern)
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        raise _refusal(f"{pattern_flag(pattern)} is not a regular expression: {error}") from error


def ids_by_pattern(images: "pd.Series[str]", pattern: str) -> "pd.Series[str]":
    """Each path's group named `patient`, else its groups joined, else its whole match."""
    expression = compiled(pattern)
    # `^` may mean the start of the path or of the file's name.
    retry_on_name = "^" in pattern
    deadline = time.thread_time() + _SECONDS_FOR_ALL + len(images) / _PATHS_IN_A_SECOND

    def id_in(image: str) -> str:
        if time.thread_time() > deadline:  # Each of many paths may take just under its limit.
            raise TimeoutError
        match = expression.search(image, timeout=_SECONDS_FOR_A_PATH)
        if not match and retry_on_name:
            match = expression.search(image.rpartition("/")[2], timeout=_SECONDS_FOR_A_PATH)
        if not match:
            return ""
        if "patient" in expression.groupindex:
            return str(match["patient"] or "")
        return "-".join(filter(None, match.groups() or [match[0]]))

    try:
        return pd.Series(unify_spelling(map(id_in, images)), images.index, dtype=str)
    except TimeoutError as error:
        summary = f"{pattern_flag(pattern)} is too slow, as a repeat inside a repeat can be"
        raise _refusal(summary) from error


def patients_by_pattern(
    images: "pd.Series[str]", pattern: str, suggestion: str | None = None
) -> tuple["pd.Series[str]", list[Notice]]:
    """The ids that the user's pattern finds, and any doubt. One that finds none is refused."""
    ids, flag = ids_by_pattern(images, pattern), pattern_flag(pattern)
    matched = ids[ids != ""]
    remedy = f"Try {pattern_flag(suggestion)}." if suggestion else _EXAMPLE
    if matched.empty:
        remedy = f"Paths have / between folders, and letter case counts. {remedy}"
        raise _refusal(f"{flag} matches none of the paths:", remedy, images.tolist())
    if matched.nunique() == 1 and len(matched) > 1:
        remedy = f"Put the brackets round the part that differs between patients. {remedy}"
        summary = f"{flag} finds one and the same id in every path that it matches:"
        raise _refusal(summary, remedy, images[matched.index].tolist())
    notices = []
    if not compiled(pattern).groups:
        summary = f"{flag} has no group in brackets, so all that it matches is the id"
        notices.append(
            replace(Notice.naming("pattern-no-group", summary, matched.unique()), severity="note")
        )
    if len(matched) < len(ids):
        summary = f"{flag} does not match {len(ids) - len(matched):,} of the {len(ids):,} paths:"
        remedy = "If those hold an id too, add their form to the pattern after a |."
        unmatched = images[ids == ""]
        notices.append(Notice.naming("pattern-misses", summary, unmatched, remedy, option=_OPTION))
    if matched.is_unique:
        summary = f"{flag} gives each image a patient of its own"
        remedy = "If some patients gave several images, the brackets take in more than the id."
        notices.append(
            Notice.naming("pattern-no-repeats", summary, matched, remedy, option=_OPTION)
        )
    return ids, notices


def _refusal(summary: str, remedy: str = _EXAMPLE, paths: Sequence[str] = ()) -> UserError:
    return UserError(Notice.naming("bad-patient-pattern", summary, paths, remedy, option=_OPTION))
