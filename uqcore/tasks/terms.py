"""The words that pages and reports use for each kind of label."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Terms:
    """The words that differ between one label for each image and any number of findings."""

    label: str
    kind: str
    kinds: str
    inside: str
    coverage: str
    coverage_tip: str
    set_size: str
    sizes: tuple[str, str, str, str]
    """Sets of none, one, two and more."""


CLASS_TERMS = Terms(
    label="label",
    kind="class",
    kinds="classes",
    inside="in the set",
    coverage="Right answer in the set",
    coverage_tip="Coverage: the share of test cases whose prediction set holds the true label.",
    set_size="Labels in a set",
    sizes=("No label", "One label", "Two labels", "Three or more"),
)
FINDING_TERMS = Terms(
    label="finding",
    kind="finding",
    kinds="findings",
    inside="flagged",
    coverage="True findings flagged",
    coverage_tip="Coverage: the mean share of a test case's true findings that its set holds.",
    set_size="Findings flagged per image",
    sizes=("No finding flagged", "One finding", "Two findings", "Three or more"),
)
