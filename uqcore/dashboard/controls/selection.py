"""Choosing a data set, a model and a kind of set."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from uqcore.dashboard.components.notices import notice
from uqcore.dashboard.controls.guarantee import CHOICES, choose_guarantee
from uqcore.dashboard.state import address
from uqcore.dashboard.state.shared_studies import current_cache, study_of
from uqcore.present import wording as say
from uqcore.present.links import CASE_FILTERS, CASE_POSITION
from uqcore.present.sections.baseline_warning import pixels_warning
from uqcore.present.view import View
from uqcore.stats.conformal.scores import SCORES
from uqcore.store.cache import StudyFile
from uqcore.store.records import StudyInfo
from uqcore.study import SetOptions
from uqcore.study.study import comparable, recommended_file

RIVALS = ("second", "third", "fourth")
OF_ONE_DATASET = (
    *("backbone", "calibration", "also", "example"),
    *(*CASE_FILTERS, *CASE_POSITION, *RIVALS, *CHOICES),
)
"""The parameters that a new data set resets."""
_LETTERS_IN_A_MENU = 22


class NothingToShow(Exception):
    """The cache holds no study."""


def stored_files() -> list[StudyFile]:
    files, _ = current_cache().readable()
    if not files:
        raise NothingToShow
    return files


def page_file(name: str) -> str:
    return f"pages/{name}.py"


def control_row(key: str = "controls") -> DeltaGenerator:
    return st.container(horizontal=True, vertical_alignment="bottom", key=key)


def choose_dataset(
    row: DeltaGenerator, files: Sequence[StudyFile], default: str = ""
) -> list[StudyFile]:
    """The chosen data set's studies. `files` may be only some of those that are stored."""
    stored = stored_files()
    _drop_if_absent("dataset", [file.dataset for file in stored], OF_ONE_DATASET)
    modalities = {file.dataset: file.info.modality for file in files}
    if modality := modalities.get(address.recall("dataset")) or modalities.get(default):
        address.show("modality", modality)
    first = min(files, key=lambda file: file.info.created)
    with row:
        modality = address.choose(
            "Modality",
            "modality",
            sorted(set(modalities.values())),
            first.info.modality,
            say.modality_name,
            resets=("dataset", *OF_ONE_DATASET),
            known={file.info.modality for file in stored},
        )
        dataset = address.choose(
            "Data set",
            "dataset",
            [name for name in modalities if modalities[name] == modality],
            default or first.dataset,
            resets=OF_ONE_DATASET,
            known={file.dataset for file in stored},
        )
    address.show("modality", modality)
    address.show("dataset", dataset)
    if len(dataset) > _LETTERS_IN_A_MENU:  # A validation's name ends in its site.
        width = f"min(100%, {0.85 * len(dataset):.0f}ch + 2rem)"
        st.html(f'<style>div[class*="st-key-choice-dataset-"] {{ flex-basis: {width} }}</style>')
    return [file for file in files if file.dataset == dataset]


def starred(name: str, recommended: bool) -> str:
    return name + " ★" * recommended


def choose_model(row: DeltaGenerator, files: Sequence[StudyFile]) -> tuple[StudyFile, str]:
    best, by_name = recommended_file(files).backbone, {file.backbone: file for file in files}
    _drop_if_absent("backbone", list(by_name))
    # A calibration that was only recommended gives way to the next backbone's recommendation.
    recommended = by_name[address.recall("backbone") or best].info.recommended
    follows_backbone = address.recall("calibration") in ("", recommended)
    with row:
        backbone = address.choose(
            "Backbone",
            "backbone",
            list(by_name),
            best,
            lambda name: starred(name, name == best),
            "The frozen model that turns an image into numbers. ★ is the recommended one.",
            resets=["calibration"] if follows_backbone else [],
        )
        info = by_name[backbone].info
        calibration = address.choose(
            "Calibration",
            "calibration",
            list(info.tune_nll),
            info.recommended,
            lambda name: starred(say.calibration_name(name), name == info.recommended),
            "How the model's confidence is corrected. ★ did best on cases set aside for tuning.",
        )
    # A link must keep its meaning when the recommendation changes.
    address.show("backbone", backbone)
    address.show("calibration", calibration)
    return by_name[backbone], calibration


def choose_rule(row: DeltaGenerator, file: StudyFile) -> SetOptions:
    with row:
        method = address.choose(
            "Method",
            "method",
            file.info.task.methods,
            describe=lambda method: SCORES[method].label,
            tip="The conformal score. Adaptive sets grow more for hard cases.",
        )
    address.show("method", method)
    return SetOptions(method)


def mark_if_synthetic(info: StudyInfo) -> None:
    if info.synthetic:
        notice(say.SYNTHETIC, "warning")


def draw_view_controls() -> None:
    """For the shell. A page's own widgets are torn down and built again at each change of page."""
    st.session_state["view"] = _view_from_controls()


def choose_view() -> View:
    """What the shell's controls hold. Where it drew none, they are drawn here."""
    view: View | None = st.session_state.pop("view", None)
    return view or _view_from_controls()


def _drop_if_absent(name: str, stored: Sequence[str], resets: Sequence[str] = ()) -> None:
    """An old link must not pass another study's figures off as the ones that it meant."""
    if (wanted := address.recall(name)) and wanted not in stored:
        explanation = f"{address.quoted(wanted)} is not stored here, so another is shown."
        address.correct(name, "", explanation)
        for dependent in resets:
            address.show(dependent, "")


def _view_from_controls() -> View:
    files, row = stored_files(), control_row()
    own = choose_dataset(row, files)
    file, calibration = choose_model(row, own)
    set_options = choose_rule(row, file)
    mark_if_synthetic(file.info)
    for warning in pixels_warning(comparable(file, own)):
        notice(warning, "warning")
    return choose_guarantee(row, View(study_of(file), calibration, set_options))


def other_backbones(view: View) -> list[View]:
    """Those that were run on the same cases, each with its recommended calibration."""
    files = [
        file for file in comparable(view.study.file, stored_files()) if file != view.study.file
    ]
    return [View(study_of(file), file.info.recommended, view.set_options) for file in files]
