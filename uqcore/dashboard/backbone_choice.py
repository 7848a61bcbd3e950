"""Picking the backbones of a run."""

from collections.abc import Collection

import streamlit as st

from uqcore.backbones.catalogue import BACKBONES, BASELINE, DEFAULT_BACKBONE
from uqcore.backbones.record import Backbone
from uqcore.dashboard.notices import notice
from uqcore.present import wording as say


def _describe(backbone: Backbone) -> str:
    if backbone.name == BASELINE:
        return f"{BASELINE} (colours only, a quick check)"
    size = backbone.million_parameters
    facts = [
        f"for {say.modality_name(backbone.domain)}" * (backbone.domain != "general"),
        f"{size:,.0f}M parameters" if size else "",
        backbone.access * (backbone.access != "open"),
    ]
    return f"{backbone.name} ({', '.join(filter(None, facts)) or 'general'})"


def choose_backbones(modality: str, key: str, stored: Collection[str] = ()) -> list[str]:
    """Those made for the modality come first. Only the two small ones start chosen."""
    free = [name for name in BACKBONES if name not in stored]
    suggested = [name for name in free if BACKBONES[name].domain == modality]
    chosen: list[str] = st.multiselect(
        "Backbones",
        [*suggested, *(name for name in free if name not in suggested)],
        [] if stored else [DEFAULT_BACKBONE, BASELINE],
        lambda name: _describe(BACKBONES[name]),
        key=key,
        help="A backbone is a ready-made model that turns an image into numbers. Each gives one "
        "study. Larger ones take longer, and their weights are downloaded on first use.",
    )
    if suggested:
        kind = say.modality_name(modality)
        notice(f"{kind} has backbones of its own, worth a try: {', '.join(suggested)}.", "note")
    return chosen
