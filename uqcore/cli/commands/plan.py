"""`uqcore plan`."""

from dataclasses import asdict
from typing import Annotated

import typer
from typer import Option

from uqcore.cli import options
from uqcore.cli.text.output import print_json
from uqcore.present import wording as say
from uqcore.stats.conformal import planning
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.stats.conformal.tail_probability import units_needed


def plan(
    alpha: options.Alpha = DEFAULT_ALPHA,
    precision: Annotated[
        float, Option(help="How near the aim coverage must be: 0.03 is ±3 points.")
    ] = 0.03,
    patients: Annotated[int | None, Option(help="Give the range for this many instead.")] = None,
    confidence: options.Confidence = None,
    as_json: options.AsJson = False,
) -> None:
    needed = planning.plan(alpha, precision=precision, patients=patients, confidence=confidence)
    if as_json:
        print_json(asdict(needed))
        return
    typer.echo(_in_words(needed))
    typer.echo(
        "A promise for each class or subgroup needs that many in each. A run calibrates on half "
        "of its held-out patients, or with --folds on all its patients. With findings, only the "
        "patients who have one count."
    )


def _in_words(needed: planning.Plan) -> str:
    level = say.with_confidence(f"alpha {needed.alpha:g}", needed.confidence)
    if needed.patients < (fewest := units_needed(needed.alpha, needed.confidence)):
        return (
            f"At {level}, calibration takes at least {fewest:,} patients. "
            "With fewer, every set holds every label."
        )
    return (
        f"At {level}, {needed.patients:,} calibration patients give a coverage between "
        f"{needed.low:.1%} and {needed.high:.1%}, 95 times in 100."
    )
