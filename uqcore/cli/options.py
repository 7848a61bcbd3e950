"""Arguments and options that several commands take."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uqcore.backbones.embedding.precision import PRECISIONS
from uqcore.errors import UserError
from uqcore.stats.conformal.scores import SCORES
from uqcore.store.cache import CACHE_VARIABLE

CacheFolder = Annotated[
    Path | None,
    Option("--cache", metavar="DIR", help=f"Default: ${CACHE_VARIABLE}, else ./data_cache."),
]
DatasetName = Annotated[str, Argument(metavar="NAME", help="A data set in `uqcore list`.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON in place of a table.")]

Device = Annotated[str, Option(help="auto, cpu, mps, cuda, or several, as in cuda:0,cuda:1.")]
Precision = Annotated[str, Option(help=f"One of {', '.join(PRECISIONS)}.")]
Limit = Annotated[int | None, Option(metavar="N", help="Use a seeded sample of N images.")]
Seed = Annotated[int, Option(help="Decides the splits, the resamples and the draws of RAPS.")]
Replace = Annotated[bool, Option("--replace", help="Overwrite studies with other settings.")]

OneBackbone = Annotated[str | None, Option("--backbone", help="Default: the recommended one.")]
OneCalibration = Annotated[
    str | None, Option("--calibration", help="The head. Default: the recommended one.")
]
Method = Annotated[str, Option(help=f"How sets are scored: {', '.join(SCORES)}.")]
Alpha = Annotated[float, Option(help="The share of misses allowed: 0.1 aims at 90% coverage.")]
PerClass = Annotated[bool, Option("--per-class", help="Hold each class to the target.")]
MustNotMiss = Annotated[
    list[str] | None,
    Option(metavar="CLASS=LEVEL", help="Give a class its own α, as in Tumour=0.02. Repeatable."),
]
CalibrateBy = Annotated[
    str | None, Option(metavar="COLUMN", help="Calibrate each subgroup of this column apart.")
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
