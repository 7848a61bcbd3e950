"""The form that adds a data set."""

import streamlit as st

from uqcore.dashboard import changes, sources
from uqcore.dashboard.backbone_choice import choose_backbones
from uqcore.dashboard.mistakes import shown_in_place
from uqcore.dashboard.notices import notice
from uqcore.dashboard.permissions import data_root
from uqcore.data.modalities import MODALITIES, OTHER, modality_named
from uqcore.errors import UserError
from uqcore.present import wording as say
from uqcore.store.cache import Cache

_FEWEST_IMAGES = 50


def add_form(cache: Cache) -> None:
    places = {"A ZIP file": sources.from_zip}
    if data_root():
        places["A folder on the server"] = sources.from_folder
    places["A published data set"] = sources.from_name
    place = st.radio("Where are the images?", list(places), horizontal=True)
    with shown_in_place():
        # A new key empties the form.
        key = f"source-{list(places).index(place)}-{st.session_state.get('added', 0)}"
        if candidate := places[place](cache, key):
            _finish(cache, candidate)


def _finish(cache: Cache, candidate: sources.Candidate) -> None:
    row, own = st.container(horizontal=True), candidate.request["source"]
    name = row.text_input("Name", candidate.name, max_chars=60, key=f"name-{own}").strip()
    kind = row.selectbox(
        "Kind of image",
        list(dict.fromkeys([candidate.modality, *MODALITIES, OTHER])),
        format_func=say.modality_name,
        accept_new_options=True,
        help="The modality. Type another if yours is not listed.",
    )
    limit = row.number_input(
        "Images to use",
        min_value=_FEWEST_IMAGES,
        value=None,
        step=100,
        placeholder="All",
        help="A random sample in the class proportions, for a quicker first look.",
    )
    modality = modality_named(kind or OTHER)
    order = _grade_order(candidate.grades)
    backbones = choose_backbones(modality, "backbones")
    notice(
        "The run goes on if you close this tab. Its progress shows at the top of every page.",
        "note",
    )
    if st.button("Start", type="primary"):
        if not name:
            raise UserError("Give the data set a name.")
        if 0 < len(order) < len(candidate.grades):
            raise UserError("Put every class in the order of grades, or leave that box empty.")
        chosen = {"name": name, "modality": modality, "limit": limit, "order": order}
        request = candidate.request | chosen | {"backbone": backbones}
        changes.add_dataset(cache, request, candidate.staged)
        st.session_state["added"] = st.session_state.get("added", 0) + 1
        st.rerun()


def _grade_order(classes: tuple[str, ...]) -> list[str]:
    if len(classes) < 3:
        return []
    return st.multiselect(
        "Order of grades (optional)",
        classes,
        placeholder="If the classes are grades, choose them from the lowest to the highest",
        help="With an order, a prediction set can be a range of grades.",
    )
