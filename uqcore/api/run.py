"""`uqcore.run` and `uqcore.validate`, whose keywords are the fields of their configs."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

from uqcore import study as core
from uqcore.api.study import Study
from uqcore.pipeline.config import RunConfig, ValidateConfig
from uqcore.pipeline.external.validate import Validation, validate_study
from uqcore.pipeline.run import run_studies

Keywords = ParamSpec("Keywords")
Config = TypeVar("Config")
Result = TypeVar("Result")


def _with_keywords_of(
    config_type: Callable[Keywords, Config],
) -> Callable[[Callable[[Config], Result]], Callable[Keywords, Result]]:
    """Gives a function of one config the signature of that config, for `help` and for editors."""

    def decorate(function: Callable[[Config], Result]) -> Callable[Keywords, Result]:
        public = signature(config_type).replace(
            return_annotation=function.__annotations__["return"]
        )

        @wraps(function)
        def with_config(*arguments: Keywords.args, **keywords: Keywords.kwargs) -> Result:
            return function(config_type(*arguments, **keywords))

        with_config.__signature__ = public  # type: ignore[attr-defined]
        return with_config

    return decorate


@_with_keywords_of(RunConfig)
def run(config: RunConfig) -> list[Study]:
    """Embeds, fits and stores a study for each backbone. The keywords are `uqcore run`'s flags.

    With `test_on`, it returns the validation of each held-out site.
    """
    return [Study.of(study) for study in run_studies(config)]


@_with_keywords_of(ValidateConfig)
def validate(config: ValidateConfig) -> list[Validation[Study]]:
    """A study's result at each new site. The keywords are `uqcore validate`'s flags."""
    return [
        Validation(site.report, _public(site.study), _public(site.saved))
        for site in validate_study(config)
    ]


def _public(study: core.Study | None) -> Study | None:
    return None if study is None else Study.of(study)
