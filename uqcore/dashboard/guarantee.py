"""The Guarantee control: everything beyond the plain promise, behind one button."""

import json
from contextlib import suppress
from dataclasses import replace

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from uqcore.dashboard import memory
from uqcore.dashboard.live import released_alpha
from uqcore.dashboard.notices import notice
from uqcore.errors import UserError
from uqcore.present import wording as say
from uqcore.present.view import View
from uqcore.stats.planning import plan
from uqcore.study import Rule
from uqcore.study.triage import alpha_for_review

CHOICES = ("must", "by", "apart")
"""Those that belong to one data set."""
_USUAL_LEVEL = 0.02


def choose_guarantee(row: DeltaGenerator, view: View) -> View:
    view = _as_promised(view)
    if view.rule.is_strict:  # An icon would make it another widget, which starts closed.
        st.html('<style>.st-key-guarantee button::before { content: "✓\\a0" }</style>')
    # Its widgets would slow every click on every page, so they are sent only while it is open.
    box = row.popover("Guarantee", key="guarantee", on_change="rerun")
    if box.open:
        promise, finder, planner = box.tabs(["Promise", "Find α", "Plan a study"])
        with promise:
            _choose_promise(view)
        with finder:
            _find_alpha(view)
        with planner:
            _plan(view)
    return view


def _as_promised(view: View) -> View:
    per_class, levels, by = memory.recall("per_class") == "1", _levels(view), memory.recall("by")
    column = by if by and by in view.study.subgroups.columns else ""
    apart = bool(column) and memory.recall("apart") == "1"
    for name, chosen in {
        "per_class": per_class,
        "must": levels,
        "by": column,
        "apart": apart,
    }.items():
        memory.show(name, memory.recall(name) * bool(chosen))
    rule = Rule.of(view.rule.method, per_class, levels, column if apart else None)
    return replace(view, rule=rule, by=column or None)


def _choose_promise(view: View) -> None:
    tip = "Class-conditional (Mondrian) conformal prediction. Sets grow."
    memory.switch(f"Hold every {say.terms(view.about).kind} to the aim", "per_class", tip)
    _choose_levels(view)
    if columns := view.study.subgroups.columns:
        memory.choose(
            "Break down by",
            "by",
            ["", *columns],
            describe=lambda name: name or "Nothing",
            tip="A column of the labels table. The breakdown is on Explore.",
            resets=("apart",),
        )
    if view.by:
        memory.switch("Hold each subgroup to the aim", "apart", "Each is calibrated apart.")


def _levels(view: View) -> dict[str, float]:
    """The URL holds them as JSON, and may hold anything."""
    with suppress(ValueError, TypeError, AttributeError):
        given = {name: float(own) for name, own in json.loads(memory.recall("must")).items()}
        return {
            k: own for k, own in given.items() if k in view.about.classes and 0.001 <= own <= 0.5
        }
    return {}


def _choose_levels(view: View) -> None:
    state, levels, classes = st.session_state, _levels(view), view.about.classes

    def changed() -> None:
        chosen = {
            name: round(state[f"level-{classes.index(name)}"] / 100, 6)
            if name in levels
            else _USUAL_LEVEL
            for name in state["must-not-miss"]
        }
        memory.remember("must", json.dumps(chosen, separators=(",", ":")) if chosen else "")

    state["must-not-miss"] = list(levels)
    tip = "These get a stricter level of their own. The rest follow α."
    st.multiselect("Must not miss", classes, key="must-not-miss", help=tip, on_change=changed)
    for name, level in levels.items():
        state[key := f"level-{classes.index(name)}"] = round(100 * level, 4)
        with st.container(horizontal=True, vertical_alignment="center"):
            notice(f"{name}: miss at most this many of 100")
            st.number_input(
                "Misses in 100",
                0.1,
                50.0,
                step=1.0,
                format="%g",
                key=key,
                on_change=changed,
                label_visibility="collapsed",
                width=130,
            )


def _find_alpha(view: View) -> None:
    state = st.session_state

    def find() -> None:
        try:
            choice = alpha_for_review(view.study, view.sets, state["most-review"] / 100)
        except UserError as error:
            state["found-alpha"] = str(error), "warning"
            return
        memory.remember("alpha", f"{choice.alpha:g}")
        tested, unit = view.sets.at(choice.alpha, 0).fixed, view.about.unit
        state["found-alpha"] = (
            f"α is now {choice.alpha:g}, chosen on {choice.tune_units:,} tune {unit}s. On "
            f"{tested.units:,} test {unit}s, {say.with_span(tested.review, 0)} go for review, and "
            f"{say.with_span(tested.single_error, 0)} of the single answers are wrong.",
            "remark",
        )

    label = "Send at most this many of 100 for review"
    st.number_input(label, 0, 100, 20, 5, key="most-review", persist_state="session")
    st.button("Find α", on_click=find)
    if found := state.pop("found-alpha", None):
        notice(*found)


def _plan(view: View) -> None:
    alpha, unit = released_alpha(), view.about.unit
    label = "Wanted precision, in points of coverage"
    points = st.number_input(label, 1.0, 20.0, 3.0, 0.5, "%g", "precision", persist_state="session")
    needed, here = (
        _planned(alpha, points),
        plan(alpha, patients=max(1, view.sets.calibration_units)),
    )
    notice(
        f"At α = {alpha:g}, coverage within ±{points:g} points of {say.aim(alpha)}% needs "
        f"{needed:,} calibration {unit}s, or that many of each class for a promise on each. The "
        f"{here.patients:,} here give {100 * here.low:.0f} to {100 * here.high:.0f}%, "
        "95 times in 100.",
        "remark",
    )


@st.cache_data(max_entries=64, show_spinner=False)
def _planned(alpha: float, points: float) -> int:
    return plan(alpha, precision=points / 100).patients
