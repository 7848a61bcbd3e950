"""Typer's parameters, made from the fields of `RunConfig` or `ValidateConfig`."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING, Field
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_origin

from typer import Argument, Option

from uqcore.errors import UserError
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.options import Flag, Options, alternatives, flag_name

Command = Callable[..., None]


def with_flags_of(config_type: type[Options]) -> Callable[[Command], Command]:
    """Gives a command a flag for each field. Its first parameter then receives the config."""
    flags = config_type.flags()

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_config(**values: Any) -> None:
            keywords = {s.name: _keyword_value(s, flag, values.pop(s.name)) for s, flag in flags}
            command(config_type(**keywords), **values)

        _, *others = signature(command).parameters.values()
        parameters = [*(_parameter(spec, flag) for spec, flag in flags), *others]
        with_config.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        with_config.__annotations__ = {each.name: each.annotation for each in parameters}
        return with_config

    return decorate


def run_flag(keyword: str) -> Any:
    """One flag of `uqcore run`, for another command to share."""
    return next(_typer_info(s, flag) for s, flag in RunConfig.flags() if s.name == keyword)


def _field_types(spec: Field[Any]) -> list[Any]:
    return [get_origin(kind) or kind for kind in alternatives(spec.type)]


def _typer_info(spec: Field[Any], flag: Flag) -> Any:
    if not spec.kw_only:
        return Argument(help=flag.help, metavar=flag.metavar)
    name = "/".join(filter(None, [flag_name(spec.name), flag.opposite]))
    return Option(name, help=flag.help, metavar=flag.metavar, show_default=not flag.opposite)


def _parameter(spec: Field[Any], flag: Flag) -> Parameter:
    types = _field_types(spec)
    value_type, default = types[0], Parameter.empty if spec.default is MISSING else spec.default
    if Sequence in types or Mapping in types:
        value_type, default = str if flag.commas else list[str] | None, None
    elif os.PathLike in types and spec.kw_only:  # An argument may also be a data set's name.
        value_type = Path
    annotation = Annotated[value_type, _typer_info(spec, flag)]  # type: ignore[valid-type]
    return Parameter(
        spec.name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=annotation
    )


def _keyword_value(spec: Field[Any], flag: Flag, value: Any) -> object:
    if Sequence not in _field_types(spec) and Mapping not in _field_types(spec):
        return value
    if not value:
        return spec.default
    if Mapping in _field_types(spec):
        return _pairs(flag_name(spec.name), flag, value)
    return value.split(",") if flag.commas else value


def _pairs(name: str, flag: Flag, pairs: Sequence[str]) -> dict[str, str]:
    """Each KEY=VALUE, split at the first equals sign that has a key before it."""
    mapping: dict[str, str] = {}
    for pair in pairs:
        rest, _, value = pair[1:].partition("=")
        if not value:
            raise UserError(f"{name} takes {flag.metavar}, as in {flag.example}, not '{pair}'.")
        if mapping.setdefault(pair[0] + rest, value) != value:
            raise UserError(f"{name} gives '{pair[0] + rest}' two values. Keep one.")
    return mapping
