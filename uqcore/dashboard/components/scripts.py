"""Streamlit components made from the JavaScript modules in static/."""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import streamlit as st

STATIC = Path(__file__).parents[1] / "static"
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+)\.js";$', re.MULTILINE)


@cache
def bundle(name: str) -> str:
    """A module and all that it imports, as the one text that Streamlit takes."""
    return _IMPORT.sub("", "\n".join(_sources(name).values()))


def _sources(name: str) -> dict[str, str]:
    """The text of each module by name, after those that it imports."""
    source = (STATIC / f"{name}.js").read_text(encoding="utf-8")
    sources: dict[str, str] = {}
    for imported in _IMPORT.findall(source):
        sources |= _sources(imported)
    return sources | {name: source}


def component(name: str, isolate_styles: bool = False) -> Callable[..., object]:
    return st.components.v2.component(name, js=bundle(name), isolate_styles=isolate_styles)
