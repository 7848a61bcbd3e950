"""The Overview's card for each data set, and where its buttons lead."""

from collections.abc import Sequence

import streamlit as st

from uqcore.dashboard import memory
from uqcore.dashboard.library import drawn, study_of
from uqcore.dashboard.live import pressed_in
from uqcore.dashboard.payload import joined
from uqcore.dashboard.selection import OF_ONE_DATASET, page_file
from uqcore.present.blocks import Block, Section, Toolbar
from uqcore.present.overview import dataset_card
from uqcore.present.view import View
from uqcore.store.cache import StudyFile
from uqcore.study.study import comparable

_BUTTONS = {"explore": "Explore", "cases": "Browse cases"}


def show_cards(shown: Sequence[StudyFile], stored: Sequence[StudyFile]) -> None:
    cards = (drawn(_card, file, comparable(file, stored)) for file in shown)
    page, _, dataset = pressed_in(joined(*cards), "datasets").partition(":")
    if page in _BUTTONS:
        memory.forget(*OF_ONE_DATASET)
        memory.remember("dataset", dataset)
        st.switch_page(page_file(page))


def _card(file: StudyFile, rivals: Sequence[StudyFile]) -> list[Block]:
    """Takes a file, so that a card that is already drawn opens no study."""
    study = study_of(file)
    buttons = [(label, f"{page}:{file.dataset}") for page, label in _BUTTONS.items()]
    blocks = dataset_card(View(study, study.recommended), rivals)
    return [Section("", [*blocks, Toolbar("", buttons)])]
