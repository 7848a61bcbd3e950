"""The α slider and the panels that follow it in the browser, with no word to the server.

They are separate components, linked by a window event. A panel's data never depends on where the
slider stands, so Streamlit does not send it again when α changes.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import streamlit as st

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
    folder = Path(spec.origin).parent / "package_data"
    served = st.components.v1.declare_component("plotlyjs", path=folder)
    return f"{address.base_path()}component/{served.name}/plotly.min.js"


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
