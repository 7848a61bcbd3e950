"""Arguments and options that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uqcore.errors import UserError
from uqcore.stats.conformal.scores import SCORES
from uqcore.store.cache import CACHE_HELP

CacheFolder = Annotated[Path | None, Option("--cache", metavar="DIR", help=CACHE_HELP)]
DatasetName = Annotated[str, Argument(metavar="NAME", help="A data set in `uqcore list`.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON in place of a table.")]

OneBackbone = Annotated[str | None, Option("--backbone", help="Default: the recommended one.")]
OneCalibration = Annotated[
    str | None, Option("--calibration", help="The head. Default: the recommended one.")
]
Method = Annotated[str, Option(help=f"How sets are scored: {', '.join(SCORES)}.")]
Alpha = Annotated[float, Option(help="The share of misses allowed: 0.1 aims at 90% coverage.")]
PerClass = Annotated[
    bool, Option("--per-class", help="Hold each class, or each finding, to the target.")
]
MustNotMiss = Annotated[
    list[str] | None,
    Option(metavar="CLASS=LEVEL", help="Give a class its own α, as in Tumour=0.02. Repeatable."),
]
CalibrateBy = Annotated[
    str | None, Option(metavar="COLUMN", help="Calibrate each subgroup of this column apart.")
]
Confidence = Annotated[
    float | None,
    Option(
        metavar="C",
        help="Be this sure, as in 0.95, that this very calibration set reaches the aim. "
        "Default: the aim holds on average.",
    ),
]

Positive = Annotated[
    list[str] | None,
    Option(
        metavar="A[,B]",
        help="What counts as positive: classes, a grade and above as in Mild+, or one finding.",
    ),
]
Sensitivity = Annotated[
    float | None,
    Option(
        metavar="S",
        help="The share of the positive to find. Default: 0.9, unless --specificity is given.",
    ),
]
Specificity = Annotated[
    float | None,
    Option(
        metavar="S",
        help="The share of the negative to spare a false alarm. "
        "With --sensitivity too, doubtful cases go to review.",
    ),
]
Prevalence = Annotated[
    float | None,
    Option(metavar="P", help="The share of your patients who are positive. Default: as tested."),
]


def class_levels(pairs: Sequence[str] | None) -> dict[str, float]:
    """Reads --must-not-miss. A class's name may hold an equals sign itself."""
    levels = {}
    for pair in pairs or ():
        name, _, level = pair.rpartition("=")
        mistake = UserError(f"--must-not-miss takes CLASS=LEVEL, as in Tumour=0.02, not '{pair}'.")
        if not name:
            raise mistake
        try:
            levels[name] = float(level)
        except ValueError:
            raise mistake from None
    return levels
