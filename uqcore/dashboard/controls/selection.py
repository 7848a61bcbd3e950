"""Choosing a data set, a model and a kind of set."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

import streamlit as st

from uqcore.dashboard.components.text import paragraph
from uqcore.dashboard.controls.guarantee.control import GUARANTEE_PARAMETERS, choose_guarantee
from uqcore.dashboard.state import address
from uqcore.dashboard.state.shared_studies import study_of
from uqcore.present import wording as say
from uqcore.present.links import CASE_FILTERS, CASE_POSITION, DECISION_PARAMETERS
from uqcore.present.sections.baseline_warning import pixels_warning
from uqcore.present.view import View
from uqcore.stats.conformal.scores import SCORES
from uqcore.store.cache import Cache, StudyFile
from uqcore.study import SetOptions
from uqcore.study.study_choice import comparable, recommended_file

RIVALS = ("second", "third", "fourth")
DATASET_PARAMETERS = (
    *("backbone", "calibration", "also", "example"),
    *(*CASE_FILTERS, *CASE_POSITION, *RIVALS, *GUARANTEE_PARAMETERS, *DECISION_PARAMETERS),
)
"""The parameters that a new data set resets."""
_MENU_LETTERS = 22


class NoStudies(Exception):
    """The cache holds no study."""


def stored_files() -> list[StudyFile]:
    files, _ = Cache.at().readable()
    if not files:
        raise NoStudies
    return files


def control_row(key: str = "controls") -> AbstractContextManager[object]:
    return st.container(horizontal=True, vertical_alignment="bottom", key=key)


def choose_dataset(files: Sequence[StudyFile], default: str = "") -> list[StudyFile]:
    """The chosen data set's studies. `files` may be only some of those that are stored."""
    stored = stored_files()
    _drop_if_absent("dataset", [file.dataset for file in stored], DATASET_PARAMETERS)
    modalities = {file.dataset: file.info.modality for file in files}
    if modality := modalities.get(address.get("dataset")) or modalities.get(default):
        address.replace("modality", modality)
    first = min(files, key=lambda file: file.info.created)
    modality = address.selectbox(
        "Modality",
        "modality",
        sorted(set(modalities.values())),
        first.info.modality,
        say.modality_name,
        resets=("dataset", *DATASET_PARAMETERS),
        valid_elsewhere={file.info.modality for file in stored},
    )
    dataset = address.selectbox(
        "Data set",
        "dataset",
        [name for name in modalities if modalities[name] == modality],
        default or first.dataset,
        resets=DATASET_PARAMETERS,
        valid_elsewhere={file.dataset for file in stored},
    )
    address.replace("modality", modality)
    address.replace("dataset", dataset)
    if len(dataset) > _MENU_LETTERS:  # A validation's name ends in its site.
        width = f"min(100%, {0.85 * len(dataset):.0f}ch + 2rem)"
        st.html(f'<style>div[class*="st-key-choice-dataset-"] {{ flex-basis: {width} }}</style>')
    return [file for file in files if file.dataset == dataset]


def _starred(name: str, recommended: bool) -> str:
    return f"{name} ★" if recommended else name


def choose_backbone(files: Sequence[StudyFile]) -> StudyFile:
    """Draws the menu of one data set's studies."""
    best, by_name = recommended_file(files).backbone, {file.backbone: file for file in files}
    _drop_if_absent("backbone", list(by_name))
    # A calibration that was only recommended gives way to the next backbone's recommendation.
    recommended = by_name[address.get("backbone") or best].info.recommended
    follows_backbone = address.get("calibration") in ("", recommended)
    backbone = address.selectbox(
        "Backbone",
        "backbone",
        list(by_name),
        best,
        lambda name: _starred(name, name == best),
        "The frozen model that turns an image into numbers. ★ is the recommended one.",
        resets=["calibration"] if follows_backbone else [],
    )
    # A link must keep its meaning when the recommendation changes.
    address.replace("backbone", backbone)
    return by_name[backbone]


def choose_model(files: Sequence[StudyFile]) -> View:
    """Draws the menus for backbone, calibration and method, and the Guarantee control."""
    file = choose_backbone(files)
    info = file.info
    calibration = address.selectbox(
        "Calibration",
        "calibration",
        list(info.tune_nll),
        info.recommended,
        lambda name: _starred(say.calibration_name(name), name == info.recommended),
        "How the model's confidence is corrected. ★ did best on cases set aside for tuning.",
    )
    tip = "The conformal score. Adaptive sets grow more for hard cases."
    methods = info.task.methods
    method = address.selectbox("Method", "method", methods, None, lambda m: SCORES[m].label, tip)
    address.replace("calibration", calibration)
    address.replace("method", method)
    return choose_guarantee(View(study_of(file), calibration, SetOptions(method)))


def draw_view_controls() -> None:
    """Draws the top controls from the shell, where they outlive a change of page."""
    st.session_state["view"] = _view_from_controls()


def choose_view() -> View:
    """The view that the shell's controls select. Where it drew none, this draws them."""
    view: View | None = st.session_state.pop("view", None)
    return view or _view_from_controls()


def _drop_if_absent(name: str, stored: Sequence[str], resets: Sequence[str] = ()) -> None:
    """Drops a parameter that names nothing stored, and says so: an old link must not mislead."""
    if (requested := address.get(name)) and requested not in stored:
        explanation = f"{address.quoted(requested)} is not stored here, so another is shown."
        address.correct(name, "", explanation)
        for dependent in resets:
            address.replace(dependent, "")


def _view_from_controls() -> View:
    with control_row():
        files = choose_dataset(stored_files())
        view = choose_model(files)
    mark_if_synthetic(view)
    for warning in pixels_warning(comparable(view.study.file, files)):
        paragraph(warning, "warning")
    return view


def mark_if_synthetic(view: View) -> None:
    if view.info.synthetic:
        paragraph(say.SYNTHETIC, "warning")


def other_backbones(view: View) -> list[View]:
    """Views of the other backbones run on the same cases, each calibrated as recommended."""
    files = [
        file for file in comparable(view.study.file, stored_files()) if file != view.study.file
    ]
    return [View(study_of(file), file.info.recommended, view.set_options) for file in files]
