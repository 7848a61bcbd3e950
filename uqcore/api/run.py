"""`uqcore.run` and `uqcore.validate`."""

from dataclasses import replace
from functools import wraps
from typing import Any

from uqcore.api.study import Study
from uqcore.pipeline import run as running
from uqcore.pipeline.external import validate as validating


@wraps(running.run)
def run(*arguments: Any, **options: Any) -> list[Study]:
    return [Study.of(study) for study in running.run(*arguments, **options)]


@wraps(validating.validate)
def validate(*arguments: Any, **options: Any) -> list[validating.Validation]:
    return [
        replace(
            site,
            study=site.study and Study.of(site.study),
            saved=site.saved and Study.of(site.saved),
        )
        for site in validating.validate(*arguments, **options)
    ]
