"""The user's choices. They carry from page to page, and the URL holds those that apply."""

from collections.abc import Callable, Sequence

import streamlit as st

_SELECTION = ("dataset", "backbone", "calibration", "method", "per_class", "must", "by", "apart")


def _choices() -> dict[str, str]:
    choices: dict[str, str] = st.session_state.setdefault("choices", {})
    return choices


def read_url(page: str = "") -> None:
    """What differs from the URL that we last wrote came from a link, or the back button."""
    state, url = st.session_state, st.query_params.to_dict()
    written, same_page = state.get("written", {}), state.get("written_on") == page
    # A click that follows another closely still carries the URL of before, and is no way back.
    went_back = same_page and url != written and not state.get("chose")
    if not same_page:
        _choices().update({name: own for name, own in url.items() if written.get(name) != own})
    elif went_back and url:
        forget(*written)
        _choices().update(url)
    # A page starts with a bare URL. To fill that in again would bar the way further back.
    state["keep_bare"] = went_back and not url
    state["page"], state["shown"] = page, {}


def write_url() -> None:
    state = st.session_state
    unshown = {name: recall(name) for name in (*_SELECTION, "alpha") if name not in state["shown"]}
    url = {name: value for name, value in (state["shown"] | unshown).items() if value}
    state["written"], state["written_on"], state["chose"] = url, state["page"], False
    if st.query_params.to_dict() != url and not state["keep_bare"]:
        st.query_params.from_dict(url)


def recall(name: str) -> str:
    return _choices().get(name, "")


def remember(name: str, value: str) -> None:
    _choices()[name], st.session_state["chose"] = value, True


def forget(*names: str) -> None:
    st.session_state["chose"] = True
    for name in names:
        _choices().pop(name, None)


def show(name: str, value: str) -> None:
    """Puts a choice in this page's URL. An empty one is left out."""
    st.session_state["shown"][name] = value


def _bound(key: str, name: str, value: object, resets: Sequence[str]) -> Callable[[], None]:
    """Brings a widget to its value, and returns the callback that remembers a change."""
    if st.session_state.get(key, value) != value:  # Each write makes the browser redraw it.
        st.session_state[key] = value

    def changed() -> None:
        chosen = st.session_state[key]
        remember(name, "1" if chosen is True else chosen or "")
        forget(*resets)

    return changed


def choose(
    label: str,
    name: str,
    options: Sequence[str],
    default: str | None = None,
    describe: Callable[[str], str] = str,
    tip: str | None = None,
    resets: Sequence[str] = (),
) -> str:
    """`resets` names the choices that lose their meaning when this one changes."""
    value = next(each for each in (recall(name), default, options[0]) if each in options) or ""
    # The browser knows an option by its text, so other texts need another widget.
    key = f"choice-{name}-{hash(tuple(map(describe, options)))}"
    changed = _bound(key, name, value, resets)
    st.selectbox(label, options, options.index(value), describe, key, tip, changed)
    show(name, value)
    return value


def switch(label: str, name: str, tip: str | None = None, resets: Sequence[str] = ()) -> bool:
    key, value = f"choice-{name}", recall(name) == "1"
    st.toggle(label, value, key, tip, _bound(key, name, value, resets))
    show(name, "1" * value)
    return value
