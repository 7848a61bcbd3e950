"""The Upload page's image. It lives in one tab's memory; the models are shared by all tabs."""

from collections.abc import Sequence
from threading import Condition

import streamlit as st
from cachetools import cached
from starlette.formparsers import MultiPartParser

from uqcore.dashboard.components.text import paragraph
from uqcore.dashboard.controls.selection import stored_files
from uqcore.dashboard.state import address
from uqcore.dashboard.state.shared_cache import SharedCache
from uqcore.dashboard.state.shared_studies import study_of
from uqcore.data.images.decoding import UnreadableImage
from uqcore.pipeline.prediction.model import StudyModel
from uqcore.pipeline.prediction.opinion import PreparedImage
from uqcore.pipeline.predictor import (
    Assessment,
    NewImage,
    Predictor,
    default_second,
    other_backbones,
)
from uqcore.present.view import View
from uqcore.store.records import StudyInfo
from uqcore.study import Study

MAX_MODELS = 2
NO_SECOND = "(none)"
_BUSY = "Reading the image. The first one also loads the model."

# Streamlit's web server would pass a file of over 1 MB through the disk. Zero means never.
MultiPartParser.spool_max_size = 0


@cached(SharedCache(MAX_MODELS), lambda info: info.embedding_key, condition=Condition())
def model_of(info: StudyInfo) -> StudyModel:
    """A study's model, shared by all the data sets that were embedded with the same weights."""
    return StudyModel(info)


def choose_second(first: Study) -> list[Study]:
    """The study that gives a second opinion, if the user wants one."""
    others = other_backbones(first, stored_files())
    if not others:
        return []
    options, tip = [NO_SECOND, *others], "Another model's answer for the same image."
    name = address.selectbox("Second backbone", "also", options, default_second(others), help=tip)
    return [] if name == NO_SECOND else [study_of(others[name])]


def choose_image(study: Study) -> NewImage | None:
    state = st.session_state
    # No `type`: DICOM files have any extension or none, so the content decides.
    file = st.file_uploader(
        "Drop one image: JPEG, PNG, TIFF, HEIC or DICOM. It stays in memory and is never saved.",
        key=f"upload-{state.get('uploaders', 0)}",
        on_change=lambda: address.push(example=""),
    )
    key = file.file_id if file else address.get("example")
    if not file and not (key and (study.pool.cases["hash"] == key).any()):
        state.pop("chosen_image", None)
        return None
    if not file:
        address.replace("example", key)
    if "chosen_image" not in state or state["chosen_image"].name != key:
        state["chosen_image"] = NewImage(key, file.getvalue() if file else None)
    chosen: NewImage = state["chosen_image"]
    return chosen


def pick_example(case_hash: str) -> None:
    """Selects one of the study's cases, and empties the uploader by giving it a new key."""
    address.push(example=case_hash)
    st.session_state["uploaders"] = st.session_state.get("uploaders", 0) + 1


def assess(image: NewImage, view: View, second: Sequence[Study]) -> Assessment | None:
    """What the backbones make of the image. None until a subgroup that is needed is chosen."""
    predictor = Predictor([view.study, *second], view.calibration, view.set_options, model_of)
    try:
        with st.spinner(_BUSY):
            predictor.decode(image)
    except UnreadableImage as error:
        raise UnreadableImage(f"This file cannot be used: {str(error).rstrip('.')}.") from None
    group = None
    if column := view.set_options.calibrate_by:
        group = _ask_subgroup(view.study, column, image.prepared(view.study))
        if group is None:
            return None
    with st.spinner(_BUSY):
        return predictor.assess(image, group)


def _ask_subgroup(study: Study, column: str, prepared: PreparedImage) -> str | None:
    """The image's subgroup. It is a fact about a patient, so it is kept out of the address."""
    names, codes = study.subgroups.of(column)
    paragraph(f"Sets are calibrated separately by {column}. Which is this image's?")
    return st.selectbox(
        "Subgroup",
        names,
        None if prepared.case is None else int(codes[prepared.case]),
        key=f"subgroup-{study.dataset}-{column}-{prepared.hash}",
        placeholder="Choose one to see the answer",
    )
