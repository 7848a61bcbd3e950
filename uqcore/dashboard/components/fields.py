"""A row of the browser's own menus and text boxes. It appears far sooner than Streamlit's would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import streamlit as st

from uqcore.dashboard.components.live_panel import script
from uqcore.dashboard.state import address


@dataclass(frozen=True)
class Field:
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
    offered = [
        {
            "name": field.name,
            "label": field.label,
            # Pairs, since JavaScript would reorder an object's keys if they look like numbers.
            "options": field.options and [*field.options.items()],
            "resets": list(field.resets),
        }
        for field in fields
    ]
    st.components.v2.component("field_row", js=script("dom", "fields"), isolate_styles=False)(
        data={"fields": offered, "values": list(map(_value, fields))}, key=key
    )


def _value(field: Field) -> str:
    value = address.recall(field.name)
    if field.options is None:
        return value.strip()
    if value in field.options:
        return value
    default, text = next(iter(field.options.items()))
    if value:
        wanted = address.quoted(value)
        address.correct(
            field.name, "", f"{field.label}: {wanted} is not offered here, so it is {text}."
        )
    return default
