"""The three places that a new data set can come from, each read far enough to show its classes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

import streamlit as st

from uqcore.dashboard import changes
from uqcore.dashboard.live import panel
from uqcore.dashboard.mistakes import in_page_words
from uqcore.dashboard.notices import notice
from uqcore.dashboard.origins import COLUMNS, source_in
from uqcore.dashboard.permissions import data_root, offered_folders, under_root
from uqcore.data.archives import LIMITS
from uqcore.data.columns import NO_COLUMN, ColumnFlags
from uqcore.data.folders import visible_entries
from uqcore.data.modalities import guess_modality
from uqcore.data.named import DATASETS
from uqcore.data.reading import ReadOptions, read_source
from uqcore.data.sheets import SHEET_SUFFIXES, read_sheet
from uqcore.errors import UserError
from uqcore.pipeline.background import Request
from uqcore.present import wording as say
from uqcore.present.blocks import Block, Table, Text
from uqcore.present.holdings import found
from uqcore.store.cache import Cache

T = TypeVar("T")
_AUTOMATIC = "Find it for me"


@dataclass(frozen=True)
class Candidate:
    """A source that can be read, and what to suggest for it."""

    request: Request
    name: str
    modality: str
    grades: tuple[str, ...] = ()
    """Its classes, unless their order is known."""
    staged: changes.Staged | None = None


def _once(slot: str, question: object, answer: Callable[[], T]) -> T:
    """Keeps one slow answer for this tab, so that typing a name does not read every file again."""
    if st.session_state.get(slot, [None])[0] != question:
        st.session_state.pop(slot, None)
        with st.spinner("Looking through the files"):
            st.session_state[slot] = question, answer()
    return cast(T, st.session_state[slot][1])


def from_zip(cache: Cache, key: str) -> Candidate | None:
    notice(
        "Put each class in a folder of its own, or put a CSV or Excel table of image names, labels "
        f"and patients beside the images. Then ZIP the lot. The limits are {LIMITS}. The images "
        "stay on this server until you remove the data set.",
        "note",
    )
    file = st.file_uploader("ZIP file", "zip", key=key, max_upload_size=LIMITS.megabytes)
    if file is None:
        st.session_state.pop("staged", None)
        return None
    staged = _once("staged", file.file_id, lambda: changes.stage(cache, file.getvalue()))
    return _inspected(cache, source_in(staged.folder), Path(file.name).stem, staged)


def from_folder(cache: Cache, key: str) -> Candidate | None:
    root = data_root()
    written = st.selectbox(
        "Folder",
        offered_folders(root) if root else [],
        None,
        key=key,
        placeholder="Choose a folder, or type the path of one inside it",
        accept_new_options=True,
    )
    if not written:
        for slot in ("folder", "source", "headings"):  # So that choosing it again reads it again.
            st.session_state.pop(slot, None)
        return None
    path = _once("folder", written, lambda: under_root(written))
    if not path.is_dir() and path.suffix != ".npz":
        raise UserError(f"'{written}' is a file. Choose the folder that holds the images.")
    return _inspected(cache, path, path.name.removesuffix(".npz"))


def from_name(cache: Cache, key: str) -> Candidate | None:
    name = st.selectbox(
        "Published data set",
        list(DATASETS),
        None,
        lambda name: f"{name}: {DATASETS[name].title}",
        key=key,
    )
    if not name:
        return None
    dataset = DATASETS[name]
    kinds = "findings" if dataset.multi_label else "classes"
    by_hand = f"This set cannot be downloaded for you. {dataset.access} Then add its folder or ZIP."
    blocks: list[Block] = [
        Text(f"{say.modality_name(dataset.modality)}, {len(dataset.classes)} {kinds}.", "lead"),
        Text(dataset.access, "note") if dataset.downloads else Text(by_hand, "warning", "access"),
        Table(["Class"], [[label] for label in dataset.classes], "classes-found"),
        Text(f"Licence: {dataset.licence}. {dataset.citation}", "note"),
        *(Text(warning, "warning") for warning in dataset.warnings),
    ]
    panel(blocks, "found")
    return Candidate({"source": name}, name, dataset.modality) if dataset.downloads else None


def _inspected(
    cache: Cache, path: Path, name: str, staged: changes.Staged | None = None
) -> Candidate | None:
    question, choices = st.container(), st.container()
    with choices:
        options = _table_choices(path) if path.is_dir() else ReadOptions()
    try:
        source = _once(
            "source",
            (path, options),
            lambda: read_source(path, options, cache.downloads, lambda *_: None),
        )
    except UserError as error:
        with question:
            notice(in_page_words(str(error).replace(str(path), f"'{name}'")), "warning")
        return None
    known = [DATASETS[source.known_as]] if source.known_as else []
    recognised = [Text(f"Recognised as {own.title}.", "remark", "recognised") for own in known]
    panel([*recognised, *found(source)], "found")
    request = {"source": str(path), "labels": options.labels and str(options.labels)}
    request |= {f"{kind}_column": getattr(options.flags, kind) for kind in COLUMNS}
    grades = () if source.ordered or source.multi_label else source.classes
    return Candidate(request, name, source.modality or guess_modality(name), grades, staged)


def _table_choices(folder: Path) -> ReadOptions:
    """Select boxes for what the command line takes as --labels and the column flags."""
    sheets = [path for path in visible_entries(folder) if path.suffix.lower() in SHEET_SUFFIXES]
    if not sheets:
        return ReadOptions()
    row, labels = st.container(horizontal=True), None
    if len(sheets) > 1:
        names = [sheet.name for sheet in sheets]
        chosen = row.selectbox("Labels table", names, None, placeholder=_AUTOMATIC)
        if chosen is None:
            return ReadOptions()
        labels = folder / chosen
    sheet, headings = labels or sheets[0], []
    with suppress(UserError):  # Reading the source says what is wrong with it.
        headings = _once(
            "headings", sheet, lambda: list(read_sheet(sheet, ColumnFlags().is_heading).columns)
        )
    flags = {
        kind: row.selectbox(
            f"{kind.capitalize()} column",
            [*headings, *[NO_COLUMN] * (kind != "image" and NO_COLUMN not in headings)],
            None,
            lambda name: name if name in headings else "No such column",
            placeholder=_AUTOMATIC,
        )
        for kind in COLUMNS
        if headings
    }
    return ReadOptions(labels, ColumnFlags(**flags))
