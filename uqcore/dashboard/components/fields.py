"""A row of native HTML menus and text boxes, which appear sooner than Streamlit's widgets."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass

from uqcore.dashboard.components.scripts import component
from uqcore.dashboard.state import address


@dataclass(frozen=True)
class Field:
    """A menu or a text box for one parameter of the address."""

    name: str
    label: str
    options: Mapping[str, str] | None = None
    """Each value's text, with the default first. None makes a text box."""
    resets: Sequence[str] = ()
    """The choices that lose their meaning when this one changes."""


def field_values(fields: Sequence[Field]) -> dict[str, str]:
    """Each field's value in the address, by name."""
    return {field.name: _value(field) for field in fields}


def field_row(fields: Sequence[Field], key: str) -> None:
    # Pairs, since JavaScript would reorder an object's keys if they look like numbers.
    offered = [asdict(f) | {"options": f.options and [*f.options.items()]} for f in fields]
    component("fields")(data={"fields": offered, "values": list(map(_value, fields))}, key=key)


def _value(field: Field) -> str:
    value = address.get(field.name)
    if field.options is None:
        return value.strip()
    if value in field.options:
        return value
    default, text = next(iter(field.options.items()))
    if value:
        address.correct(field.name, "", address.not_offered(field.label, value, text))
    return default
