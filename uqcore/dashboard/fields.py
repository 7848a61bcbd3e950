"""A row of the browser's own menus and text boxes. It appears far sooner than Streamlit's would."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import streamlit as st

from uqcore.dashboard import memory
from uqcore.dashboard.live import script


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    options: Mapping[str, str] | None = None
    """Each value's text, with the default first. None makes a text box."""
    resets: Sequence[str] = ()
    """The choices that lose their meaning when this one changes."""


def field_values(fields: Sequence[Field]) -> dict[str, str]:
    """By name. They stay in the URL whether or not the row is drawn."""
    values = {field.name: _value(field) for field in fields}
    for name, value in values.items():
        memory.show(name, value)
    return values


def field_row(fields: Sequence[Field], key: str) -> None:
    def changed(field: Field) -> None:
        if sent := st.session_state[key][field.name]:
            memory.remember(field.name, str(sent["value"]))
            memory.forget(*field.resets)

    last = st.session_state.get(key) or {}
    handled = [(last.get(own.name) or {}).get("time", 0) for own in fields]
    # Pairs, since JavaScript would reorder an object's keys if they look like numbers.
    offered = [
        {"name": own.name, "label": own.label, "options": own.options and [*own.options.items()]}
        for own in fields
    ]
    callbacks: dict[str, Any] = {f"on_{own.name}_change": partial(changed, own) for own in fields}
    st.components.v2.component("field_row", js=script("dom", "fields"), isolate_styles=False)(
        data={"fields": offered, "values": list(map(_value, fields)), "handled": handled},
        key=key,
        **callbacks,
    )


def _value(field: Field) -> str:
    value = memory.recall(field.name)
    if field.options is None:
        return value.strip()
    return value if value in field.options else next(iter(field.options))
