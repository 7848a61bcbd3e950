"""Results as JSON and back, to the last bit: numbers, arrays, and records of them."""

from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints

import numpy as np


def encoded(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        data = b64encode(value.tobytes()).decode()
        kind = "array" if isinstance(value, np.ndarray) else "scalar"
        return {kind: [value.dtype.str, value.shape, data]}
    if is_dataclass(value):
        members = {field.name: encoded(getattr(value, field.name)) for field in fields(value)}
        return {"record": [type(value).__name__, members]}
    if isinstance(value, dict):
        return {"dict": {key: encoded(each) for key, each in value.items()}}
    if isinstance(value, tuple):
        return {"tuple": [encoded(each) for each in value]}
    return [encoded(each) for each in value] if isinstance(value, list) else value


def decoded(value: Any, records: Mapping[str, type]) -> Any:
    """The inverse of `encoded`. A file can name no class but these `records`."""
    match value:
        case {"array": [dtype, shape, data]}:
            return np.frombuffer(b64decode(data), dtype).reshape(shape)
        case {"scalar": [dtype, _, data]}:
            return np.frombuffer(b64decode(data), dtype)[0]
        case {"record": [name, members]}:
            return records[name](**decoded({"dict": members}, records))
        case {"dict": members}:
            return {key: decoded(each, records) for key, each in members.items()}
        case {"tuple": items}:
            return tuple(decoded(items, records))
        case dict():
            raise ValueError("Not an encoded value.")
    return [decoded(each, records) for each in value] if isinstance(value, list) else value


def records_in(annotation: Any) -> dict[str, type]:
    """The dataclasses that a value of this type may hold, by name."""
    found, parts = {}, get_args(annotation)
    if isinstance(annotation, type) and is_dataclass(annotation):
        found[annotation.__name__], parts = annotation, tuple(get_type_hints(annotation).values())
    return found | {name: each for part in parts for name, each in records_in(part).items()}
