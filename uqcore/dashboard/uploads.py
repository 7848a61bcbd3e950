"""The Upload page's image. It lives in one tab's memory; the models are shared by all tabs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st
from starlette.formparsers import MultiPartParser
from streamlit.delta_generator import DeltaGenerator

from uqcore.backbones.catalogue import BASELINE
from uqcore.dashboard import memory
from uqcore.dashboard.library import study_of
from uqcore.dashboard.notices import notice
from uqcore.dashboard.selection import stored_files
from uqcore.dashboard.shelf import Shelf
from uqcore.data.images import UnreadableImage
from uqcore.errors import UserError
from uqcore.pipeline.predict import (
    Prediction,
    Reading,
    embedded,
    look_up,
    look_up_case,
    predict,
    subgroup_of,
)
from uqcore.pipeline.study_model import StudyModel
from uqcore.present.view import View
from uqcore.store.records import About
from uqcore.study import Study
from uqcore.study.study import comparable, recommended_file

MODELS_KEPT = 2
NO_SECOND = "(none)"
_READINGS_KEPT = 8
_BUSY = "Reading the image. The first one also loads the model."

_models = Shelf[StudyModel](MODELS_KEPT)

# Streamlit's web server would pass a file of over 1 MB through the disk. Zero means never.
MultiPartParser.spool_max_size = 0


@dataclass
class Chosen:
    """An uploaded file, or else the example whose hash is `key`."""

    key: str
    content: bytes | None = None
    readings: dict[Path, Reading] = field(default_factory=dict)

    def reading(self, study: Study) -> Reading:
        path = study.file.path
        if path not in self.readings:
            if len(self.readings) >= _READINGS_KEPT:
                del self.readings[next(iter(self.readings))]
            with st.spinner(_BUSY):
                self.readings[path] = self._look_up(study)
        return self.readings[path]

    def _look_up(self, study: Study) -> Reading:
        if self.content is None:
            return look_up_case(study, self.key)
        try:
            return look_up(study, self.content)
        except UnreadableImage as error:
            raise UnreadableImage(
                f"This file cannot be used: {error}. Export the image again, or choose another."
            ) from None

    def prediction(self, view: View, group: str | None) -> Prediction:
        study, reading = view.study, self.reading(view.study)
        if reading.needs_model:
            with st.spinner(_BUSY):
                model = model_of(study.about)
                # Kept before the spinner ends, where a rerun may cut the script short.
                reading = self.readings[study.file.path] = embedded(study, reading, model)
        subgroup = subgroup_of(study, view.rule.calibrate_by, reading, group)
        return predict(study, view.sets, reading, subgroup)


def model_of(about: About) -> StudyModel:
    """Data sets that were embedded with the same weights share it."""
    return _models.get(about.embedding_key, lambda: StudyModel(about))


def choose_second(place: DeltaGenerator, first: View) -> list[View]:
    """By default the best of the others, unless that is only the pixel baseline."""
    alike = comparable(first.study.file, stored_files())
    others = {file.backbone: file for file in alike if file.backbone != first.study.backbone}
    if not others:
        return []
    worthy = [file for name, file in others.items() if name != BASELINE and file.about.model]
    with place:
        name = memory.choose(
            "Second backbone",
            "also",
            [NO_SECOND, *others],
            recommended_file(worthy).backbone if worthy else NO_SECOND,
            tip="Another model's answer for the same image.",
        )
    if name == NO_SECOND:
        return []
    study = study_of(others[name])
    same = first.calibration in study.calibrations
    return [View(study, first.calibration if same else study.recommended, first.rule)]


def choose_image(study: Study) -> Chosen | None:
    state = st.session_state
    # No `type`: DICOM files have any extension or none, so the content decides.
    file = st.file_uploader(
        "Drop one image: JPEG, PNG, TIFF, HEIC or DICOM. It stays in memory and is never saved.",
        key=f"upload-{state.get('uploaders', 0)}",
        on_change=lambda: memory.forget("example"),
    )
    key = file.file_id if file else memory.recall("example")
    if not file and not (key and (study.pool.cases["hash"] == key).any()):
        state.pop("chosen_image", None)
        return None
    if not file:
        memory.show("example", key)
    if "chosen_image" not in state or state["chosen_image"].key != key:
        state["chosen_image"] = Chosen(key, file.getvalue() if file else None)
    chosen: Chosen = state["chosen_image"]
    return chosen


def pick_example(case_hash: str) -> None:
    """An uploader can be emptied only by giving it a new key."""
    memory.remember("example", case_hash)
    st.session_state["uploaders"] = st.session_state.get("uploaders", 0) + 1


def predictions(chosen: Chosen, views: Sequence[View]) -> list[tuple[View, Prediction]]:
    """Empty until a subgroup that is needed is chosen. One model's fault spares the other."""
    first, group = views[0], None
    reading = chosen.reading(first.study)
    if column := first.rule.calibrate_by:
        group = _ask_subgroup(first.study, column, reading)
        if group is None:
            return []
    found = []
    for view in views:
        try:
            found.append((view, chosen.prediction(view, group)))
        except UserError as error:
            notice(str(error), "warning")
    return found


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
