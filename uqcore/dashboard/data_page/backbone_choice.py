"""Picking the backbones of a run."""

from collections.abc import Collection

import streamlit as st

from uqcore.backbones.catalogue import BACKBONES, BASELINE, DEFAULT_BACKBONE, made_for
from uqcore.dashboard.components.text import paragraph
from uqcore.present.sections.backbone_facts import menu_entry, pre_run_note, suggestion


def choose_backbones(
    modality: str,
    key: str,
    stored: Collection[str] = (),
    preselected: Collection[str] = (),
) -> list[str]:
    """Draws the menu of backbones, with those that were made for the modality first."""
    suggested = [record for record in made_for(modality) if record.name not in stored]
    names = dict.fromkeys([*(record.name for record in suggested), *BACKBONES])
    if not preselected and not stored:
        preselected = [DEFAULT_BACKBONE, BASELINE]
    chosen: list[str] = st.multiselect(
        "Backbones",
        [name for name in names if name not in stored],
        [name for name in preselected if name in names],
        lambda name: menu_entry(BACKBONES[name]),
        key=key,
        help="A backbone is a ready-made model that turns an image into numbers. Each gives one "
        "study. Larger ones take longer, and open weights are downloaded on first use.",
    )
    if suggested:
        paragraph(suggestion(suggested), "note")
    for name in chosen:
        paragraph(pre_run_note(BACKBONES[name]), "note")
    return chosen
