"""The α slider and the panels that follow it in the browser, with no word to the server.

They are separate components, linked by a window event. A panel's data never depends on where the
slider stands, so Streamlit does not send it again when α changes.
"""

import json
from collections.abc import Callable, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import streamlit as st
import streamlit.components.v1 as v1

from uqcore.dashboard import memory
from uqcore.dashboard.payload import payload
from uqcore.present.blocks import Block
from uqcore.stats.curves import ALPHA_GRID, DEFAULT_ALPHA

STATIC = Path(__file__).parent / "static"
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
    base = st.get_option("server.baseUrlPath").strip("/")
    return f"/{base}/component/{served.name}/plotly.min.js".replace("//", "/")


def alpha_step() -> int:
    """The step of the grid nearest to the remembered α."""
    try:
        alpha = float(memory.recall("alpha") or DEFAULT_ALPHA)
    except ValueError:
        alpha = DEFAULT_ALPHA
    return int(abs(ALPHA_GRID - (alpha if 0 <= alpha <= 1 else DEFAULT_ALPHA)).argmin())


def released_alpha() -> float:
    return float(ALPHA_GRID[alpha_step()])


def alpha_slider(unit: str) -> float:
    """Returns α as it stood at the last release."""
    state = st.session_state

    def released() -> None:
        state["dragged_to"] = step = int(state["alpha"]["released"]["step"]) % len(ALPHA_GRID)
        memory.remember("alpha", f"{ALPHA_GRID[step]:g}")

    step = alpha_step()
    if state.get("dragged_to") != step:
        # Only a move that the slider did not make itself may reposition it.
        state["dragged_to"], state["alpha_moves"] = step, state.get("alpha_moves", 0) + 1
    memory.show("alpha", f"{ALPHA_GRID[step]:g}")
    js = script("dom", "slider")
    st.components.v2.component("alpha_slider", js=js, isolate_styles=False)(
        data={
            "alphas": ALPHA_GRID.tolist(),
            "step": step,
            "moves": state["alpha_moves"],
            "unit": unit,
        },
        key="alpha",
        on_released_change=released,
    )
    return float(ALPHA_GRID[step])


def panel(
    blocks: Sequence[Block] | str,
    key: str,
    on_click: Callable[[str], None] | None = None,
    subject: str = "",
) -> None:
    """Takes blocks, or their payload. `on_click` gets the action of a card or a cell.

    On a phone, a new `subject` scrolls the panel into view.
    """

    def clicked() -> None:
        if on_click and (action := st.session_state[key]["clicked"]):
            on_click(str(action))

    settings = {
        "alphas": ALPHA_GRID.tolist(),
        "plotly": _plotly_url(),
        "clickable": bool(on_click),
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
