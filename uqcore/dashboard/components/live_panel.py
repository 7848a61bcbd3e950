"""The α slider and the panels that follow it in the browser, with no word to the server.

They are separate components, linked by a window event. A panel's data never depends on where the
slider stands, so Streamlit does not send it again when α changes.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

import streamlit as st
import streamlit.components.v1 as v1

from uqcore.dashboard.components.payload import payload
from uqcore.dashboard.state import address
from uqcore.present.blocks import Block
from uqcore.stats.conformal.curves import ALPHA_GRID, DEFAULT_ALPHA

STATIC = Path(__file__).parents[1] / "static"
_PANEL_SCRIPTS = ("dom", "chart", "gallery", "blocks", "followers", "painter", "panel")


@cache
def script(*names: str) -> str:
    return "\n".join((STATIC / f"{name}.js").read_text(encoding="utf-8") for name in names)


@st.cache_resource(show_spinner=False)
def _plotly_url() -> str:
    """Plotly's own wheel holds its script. Declaring that folder a component serves it."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    served = v1.declare_component("plotlyjs", path=Path(spec.origin).parent / "package_data")
    return f"{_base_path()}component/{served.name}/plotly.min.js"


def _base_path() -> str:
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"/{base}/" if base else "/"


def _address_script(key: str, data: dict[str, object]) -> None:
    st.components.v2.component("address", js=script("dom", "address"))(data=data, key=key)


def watch_address(pages: Sequence[str]) -> None:
    """Lets the browser's controls and the links to these pages change the address."""
    _address_script("address-watch", {"base": _base_path(), "pages": list(pages)})


def tidy_address(pages: Sequence[str], reading: address.Reading) -> None:
    """Has the browser bring the address into line with what the run drew."""
    queries = {"reported": reading.reported, "read": reading.read, "shown": reading.shown}
    place = {"base": _base_path(), "pages": list(pages), "page": reading.page}
    _address_script("address-tidy", {**place, **queries, "run": uuid4().hex})


def _alpha_step() -> int:
    """The step of the grid nearest to the address's α."""
    text, wanted = address.recall("alpha") or str(DEFAULT_ALPHA), float("nan")
    with suppress(ValueError):
        wanted = float(text)
    step = int(abs(ALPHA_GRID - (wanted if 0 <= wanted <= 1 else DEFAULT_ALPHA)).argmin())
    if (alpha := ALPHA_GRID[step]) != wanted:
        address.correct(
            "alpha",
            f"{alpha:g}",
            f"α = {address.quoted(text)} is not a step of the slider, which runs from "
            f"{ALPHA_GRID[0]:g} to {ALPHA_GRID[-1]:g}, so α is {alpha:g}.",
        )
    return step


def released_alpha() -> float:
    return float(ALPHA_GRID[_alpha_step()])


def alpha_slider(unit: str) -> float:
    """Returns α as it stood at the last release, which put it in the address."""
    step = _alpha_step()
    address.show("alpha", f"{ALPHA_GRID[step]:g}")
    st.components.v2.component("alpha_slider", js=script("dom", "slider"), isolate_styles=False)(
        data={"alphas": ALPHA_GRID.tolist(), "step": step, "unit": unit}, key="alpha"
    )
    return float(ALPHA_GRID[step])


def panel(
    blocks: Sequence[Block] | str,
    key: str,
    on_click: Callable[[str], None] | None = None,
    subject: str = "",
    links: bool = False,
) -> None:
    """Takes blocks, or their payload. `on_click` gets the action of a card or a cell.

    With `links`, the actions are those of `present.links`, and the browser follows them.
    On a phone, a new `subject` scrolls the panel into view.
    """

    def clicked() -> None:
        if on_click and (action := st.session_state[key]["clicked"]):
            on_click(str(action))

    settings = {
        "alphas": ALPHA_GRID.tolist(),
        "plotly": _plotly_url(),
        "clickable": bool(on_click),
        "links": links,
        "subject": subject,
    }
    content = blocks if isinstance(blocks, str) else payload(blocks)
    js = script(*_PANEL_SCRIPTS)
    st.components.v2.component("live_panel", js=js, isolate_styles=False)(
        # Bytes, since Streamlit would encode this JSON a second time at every click.
        data=f"[{json.dumps(settings)},{content}]".encode(errors="replace"),
        key=key,
        on_clicked_change=clicked,
    )


def pressed_in(blocks: Sequence[Block] | str, key: str) -> str:
    """A panel that answers like a button: with the action that caused this run, if any."""
    pressed = f"{key}-pressed"
    panel(blocks, key, lambda action: st.session_state.update({pressed: action}))
    return str(st.session_state.pop(pressed, ""))
