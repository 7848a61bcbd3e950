"""The selection, which lives in the address's query and nowhere else.

The browser's own controls change the address themselves (static/address.js), and Streamlit's
widgets do so in their callbacks. A run reads it and draws. Where the page fills in a default or
corrects a value, the browser tidies the address in place, so that Back still takes one press.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

import streamlit as st

_LONGEST_QUOTE = 60


@dataclass
class Reading:
    """What one run made of the address."""

    reported: dict[str, str]
    """As Streamlit has it. Streamlit does not hear of tidying."""
    read: dict[str, str]
    """As the browser has it."""
    shown: dict[str, str]
    corrections: list[str] = field(default_factory=list)
    page: str = ""


def _read() -> Reading:
    reported = {name: value for name, value in st.query_params.to_dict().items() if value}
    last: Reading | None = st.session_state.get("tidied")
    if last and last.reported == reported:
        return Reading(reported, last.shown, dict(last.shown), list(last.corrections))
    return Reading(reported, reported, dict(reported))


def _reading() -> Reading:
    reading: Reading = st.session_state.get("shown") or _read()
    return reading


def read_url(page: str = "") -> None:
    """Starts a run."""
    reading, last = _read(), st.session_state.get("shown")
    if last and last.page != page and not reading.reported:
        # A link that is clicked before address.js has loaded is Streamlit's, and drops the query.
        reading.shown = {name: value for name, value in last.shown.items() if name != "case"}
    reading.page = page
    st.session_state["shown"] = reading


def finish_reading() -> Reading:
    """Ends a run, and returns what the browser needs to tidy the address."""
    st.session_state["tidied"] = _reading()
    return _reading()


def recall(name: str) -> str:
    return _reading().shown.get(name, "")


def change(**values: str) -> None:
    """Changes the address from a widget's callback, as one step of history. Empty removes."""
    changed = _read().shown | values
    st.session_state.pop("tidied", None)
    st.query_params.from_dict({name: value for name, value in changed.items() if value})


def remember(name: str, value: str) -> None:
    change(**{name: value})


def forget(*names: str) -> None:
    change(**dict.fromkeys(names, ""))


def show(name: str, value: str) -> None:
    """Puts what the page shows in the address, with no step of history. Empty removes."""
    if value:
        _reading().shown[name] = value
    else:
        _reading().shown.pop(name, None)


def correct(name: str, value: str, explanation: str) -> None:
    """Replaces a value that cannot be shown, and tells the reader."""
    show(name, value)
    if explanation not in _reading().corrections:
        _reading().corrections.append(explanation)


def leave_unchanged() -> None:
    """Undoes this run's tidying, for a page that could not show the selected data set."""
    _reading().shown = dict(_reading().read)


def quoted(value: str) -> str:
    return f"“{value[:_LONGEST_QUOTE]}”"


def _bound(key: str, name: str, value: object, resets: Sequence[str]) -> Callable[[], None]:
    """Brings a widget to its value, and returns the callback that changes the address."""
    if st.session_state.get(key, value) != value:  # Each write makes the browser redraw it.
        st.session_state[key] = value

    def changed() -> None:
        chosen = st.session_state[key]
        change(**dict.fromkeys(resets, "") | {name: "1" if chosen is True else chosen or ""})

    return changed


def choose(
    label: str,
    name: str,
    options: Sequence[str],
    default: str | None = None,
    describe: Callable[[str], str] = str,
    tip: str | None = None,
    resets: Sequence[str] = (),
    known: Collection[str] = (),
) -> str:
    """A menu for one parameter of the address. Returns the option that it shows.

    `resets` names the parameters that lose their meaning when this one changes. A value that is
    not on offer is corrected with a notice, unless it is among those `known` to be right elsewhere.
    """
    wanted = recall(name)
    value = next(each for each in (wanted or None, default, options[0]) if each in options) or ""
    if wanted and wanted != value and wanted not in known:
        shown = describe(value).removesuffix(" ★")
        correct(name, value, f"{label}: {quoted(wanted)} is not offered here, so it is {shown}.")
    # The browser knows an option by its text, so other texts need another widget.
    key = f"choice-{name}-{hash(tuple(map(describe, options)))}"
    changed = _bound(key, name, value, resets)
    st.selectbox(label, options, options.index(value), describe, key, tip, changed)
    return value


def switch(label: str, name: str, tip: str | None = None) -> bool:
    key, value = f"choice-{name}", recall(name) == "1"
    st.toggle(label, value, key, tip, _bound(key, name, value, ()))
    return value
