"""The α slider and the panels that follow it in the browser, with no word to the server.

They are separate components, linked by a window event. A panel's data never depends on where the
slider stands, so Streamlit does not send it again when α changes.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from uuid import uuid4

import streamlit as st
from streamlit.components.v1 import declare_component

from uqcore.dashboard.components.payload import payload
from uqcore.dashboard.components.scripts import component
from uqcore.dashboard.state import address
from uqcore.present.blocks import Block
from uqcore.stats.conformal.curves import ALPHA_GRID, DEFAULT_ALPHA


@st.cache_resource(show_spinner=False)
def _plotly_url() -> str:
    """The address of the script in Plotly's wheel. Declaring its folder a component serves it."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    served = declare_component("plotlyjs", path=Path(spec.origin).parent / "package_data")
    return f"{_base_path()}component/{served.name}/plotly.min.js"


def _base_path() -> str:
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"/{base}/" if base else "/"


def watch_address(pages: Sequence[str]) -> None:
    """Lets the browser's controls and the links to these pages change the address."""
    _address_component("address-watch", pages)


def sync_address(pages: Sequence[str], query: address.Query) -> None:
    """Has the browser bring the address into line with what the run drew."""
    _address_component("address-sync", pages, query=asdict(query), run=uuid4().hex)


def _address_component(key: str, pages: Sequence[str], **data: object) -> None:
    data |= {"base": _base_path(), "pages": list(pages)}
    component("address", isolate_styles=True)(data=data, key=key)


def _alpha_step() -> int:
    """The step of the grid nearest to the address's α."""
    text, requested = address.get("alpha") or str(DEFAULT_ALPHA), float("nan")
    with suppress(ValueError):
        requested = float(text)
    step = int(abs(ALPHA_GRID - (requested if 0 <= requested <= 1 else DEFAULT_ALPHA)).argmin())
    if (alpha := ALPHA_GRID[step]) != requested:
        address.correct(
            "alpha",
            f"{alpha:g}",
            f"α = {address.quoted(text)} is not a step of the slider, which runs from "
            f"{ALPHA_GRID[0]:g} to {ALPHA_GRID[-1]:g}, so α is {alpha:g}.",
        )
    return step


def current_alpha() -> float:
    return float(ALPHA_GRID[_alpha_step()])


def alpha_slider(unit: str) -> float:
    """Draws the slider. Returns α as of its last release, which put it in the address."""
    step = _alpha_step()
    address.replace("alpha", f"{ALPHA_GRID[step]:g}")
    data = {"alphas": ALPHA_GRID.tolist(), "step": step, "unit": unit}
    component("slider")(data=data, key="alpha")
    return float(ALPHA_GRID[step])


def panel(
    blocks: Sequence[Block] | str,
    key: str,
    on_click: Callable[[str], None] | None = None,
    subject: str = "",
    links: bool = False,
) -> None:
    """Draws blocks, or their payload. `on_click` gets the action of a card or a cell.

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
    component("panel")(
        # Bytes, since Streamlit would encode this JSON a second time at every click.
        data=f"[{json.dumps(settings)},{content}]".encode(errors="replace"),
        key=key,
        on_clicked_change=clicked,
    )


def button_panel(blocks: Sequence[Block] | str, key: str) -> str:
    """Draws a panel and returns, as a button would, the action that caused this run, if any."""
    pressed = f"{key}-pressed"
    panel(blocks, key, lambda action: st.session_state.update({pressed: action}))
    return str(st.session_state.pop(pressed, ""))
