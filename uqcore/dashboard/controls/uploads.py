"""The Upload page's image. It lives in one tab's memory; the models are shared by all tabs."""

from collections.abc import Sequence

import streamlit as st
from starlette.formparsers import MultiPartParser
from streamlit.delta_generator import DeltaGenerator

from uqcore.dashboard.components.notices import notice
from uqcore.dashboard.controls.selection import stored_files
from uqcore.dashboard.state import address
from uqcore.dashboard.state.lru_cache import LruCache
from uqcore.dashboard.state.shared_studies import study_of
from uqcore.data.images.decoding import UnreadableImage
from uqcore.pipeline.prediction.model import StudyModel
from uqcore.pipeline.prediction.opinion import Reading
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

MODELS_KEPT = 2
NO_SECOND = "(none)"
_BUSY = "Reading the image. The first one also loads the model."

_models = LruCache[StudyModel](MODELS_KEPT)

# Streamlit's web server would pass a file of over 1 MB through the disk. Zero means never.
MultiPartParser.spool_max_size = 0


def model_of(info: StudyInfo) -> StudyModel:
    """Data sets that were embedded with the same weights share it."""
    return _models.get(info.embedding_key, lambda: StudyModel(info))


def choose_second(place: DeltaGenerator, first: Study) -> list[Study]:
    """The study that gives a second opinion, if the user wants one."""
    others = other_backbones(first, stored_files())
    if not others:
        return []
    with place:
        name = address.choose(
            "Second backbone",
            "also",
            [NO_SECOND, *others],
            default_second(others) or NO_SECOND,
            tip="Another model's answer for the same image.",
        )
    return [] if name == NO_SECOND else [study_of(others[name])]


def choose_image(study: Study) -> NewImage | None:
    state = st.session_state
    # No `type`: DICOM files have any extension or none, so the content decides.
    file = st.file_uploader(
        "Drop one image: JPEG, PNG, TIFF, HEIC or DICOM. It stays in memory and is never saved.",
        key=f"upload-{state.get('uploaders', 0)}",
        on_change=lambda: address.forget("example"),
    )
    key = file.file_id if file else address.recall("example")
    if not file and not (key and (study.pool.cases["hash"] == key).any()):
        state.pop("chosen_image", None)
        return None
    if not file:
        address.show("example", key)
    if "chosen_image" not in state or state["chosen_image"].name != key:
        state["chosen_image"] = NewImage(key, file.getvalue() if file else None)
    chosen: NewImage = state["chosen_image"]
    return chosen


def pick_example(case_hash: str) -> None:
    """An uploader can be emptied only by giving it a new key."""
    address.remember("example", case_hash)
    st.session_state["uploaders"] = st.session_state.get("uploaders", 0) + 1


def assess(image: NewImage, view: View, second: Sequence[Study]) -> Assessment | None:
    """None until a subgroup that is needed has been chosen."""
    predictor = Predictor([view.study, *second], view.calibration, view.set_options, model_of)
    try:
        with st.spinner(_BUSY):
            predictor.decode(image)
    except UnreadableImage as error:
        raise UnreadableImage(f"This file cannot be used: {str(error).rstrip('.')}.") from None
    group = None
    if column := view.set_options.calibrate_by:
        group = _ask_subgroup(view.study, column, image.reading(view.study))
        if group is None:
            return None
    with st.spinner(_BUSY):
        return predictor.assess(image, group)


def _ask_subgroup(study: Study, column: str, reading: Reading) -> str | None:
    """Asked anew for each image, and kept out of the URL: it is a fact about a patient."""
    names, codes = study.subgroups.of(column)
    notice(f"Sets are calibrated separately by {column}. Which is this image's?")
    return st.selectbox(
        "Subgroup",
        names,
        None if reading.case is None else int(codes[reading.case]),
        key=f"subgroup-{study.dataset}-{column}-{reading.hash}",
        placeholder="Choose one to see the answer",
    )
