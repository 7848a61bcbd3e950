"""What became of every image that a study found: analysed, or left out and why."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from uqcore.data.source import NOT_SAMPLED, TRAINED_ON
from uqcore.data.steps import Step
from uqcore.store.records import POOL, StoredStudy, StudyInfo

NO_FILE, SEEN = "no file", "seen"
_CAUSES = {
    NO_FILE: r"row \d+ of .* names no image in the folder",
    SEEN: r"the (same patient or image is also|study has seen) .*",
    "mask": r"looks like a mask",
    "unlabelled": r"has no (label|grade).*|not (listed in|in the metadata|in a class folder).*"
    r"|.* have no labels",
    "other kind": r"POLCOVID .*",
}
"""The stored reasons of each cause. Any other is a decoder's."""
UNREADABLE = "unreadable"
_IN_NOTES = {
    NOT_SAMPLED: r"Limited to (?P<kept>\d+) of (?P<of>\d+) images\.",
    TRAINED_ON: r"The (?P<of>\d+) rows of the train split are not used\.",
}
"""Where a study that has no `unused` recorded the same counts."""


class Exclusion(NamedTuple):
    cause: str | Step
    images: int


@dataclass(frozen=True)
class CaseFlow:
    """The images of a study, or of a validation's new site, from found to analysed."""

    analysed: pd.DataFrame
    """Their rows of the study's cases."""
    ineligible: list[Exclusion]
    """Left out as the source was read."""
    dropped: list[Exclusion]
    """Left out afterwards."""
    rows_without_file: int = 0
    """Rows of the table that name no file, and so were never found."""
    members: pd.DataFrame | None = None
    """Where the cases are bags, the files in them. Exclusions count files too."""

    def files_in(self, cases: pd.DataFrame) -> int:
        if self.members is None:
            return len(cases)
        return int(self.members["case"].isin(cases.index).sum())

    @property
    def eligible(self) -> int:
        return self.files_in(self.analysed) + sum(each.images for each in self.dropped)

    @property
    def found(self) -> int:
        return self.eligible + sum(each.images for each in self.ineligible)


def case_flow(stored: StoredStudy) -> CaseFlow:
    info, cases = stored.info, stored.cases
    if info.borrows_heads:
        cases = cases[cases["role"].isin(["test"] if info.origin["kind"] == "validation" else POOL)]
    if "column" in info.origin:  # Its exclusions are those of all the sites together.
        return CaseFlow(cases, [], [], members=stored.members)
    counts = Counter(_unused(info))
    for reason, count in Counter(stored.skipped.values()).items():
        causes = (cause for cause, words in _CAUSES.items() if re.fullmatch(words, reason, re.S))
        counts[next(causes, UNREADABLE)] += count

    def exclusions(*causes: str) -> list[Exclusion]:
        return [Exclusion(cause, counts[cause]) for cause in causes if counts[cause]]

    chosen = [Exclusion(step, step.cases_left_out) for step in info.steps if step.cases_left_out]
    return CaseFlow(
        cases,
        [*exclusions("mask", "other kind", "unlabelled"), *chosen],
        exclusions(TRAINED_ON, NOT_SAMPLED, UNREADABLE, SEEN),
        counts[NO_FILE],
        stored.members,
    )


def _unused(info: StudyInfo) -> dict[str, int]:
    noted = {
        cause: int(match["of"]) - int(match.groupdict().get("kept", 0))
        for cause, words in _IN_NOTES.items()
        for note in info.notes
        if (match := re.fullmatch(words, note))
    }
    return noted | info.unused
