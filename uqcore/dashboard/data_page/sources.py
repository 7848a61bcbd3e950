"""The three places that a new data set can come from, each read far enough to show its classes."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar, cast

import streamlit as st

from uqcore.dashboard.auth.permissions import data_root, offered_folders, under_root
from uqcore.dashboard.components.errors import COLUMNS, page_text
from uqcore.dashboard.components.live_panel import panel
from uqcore.dashboard.components.text import paragraph
from uqcore.dashboard.data_page import changes
from uqcore.dashboard.data_page.origins import source_in
from uqcore.data.datasets.catalogue import DATASETS
from uqcore.data.images.discovery import is_hidden
from uqcore.data.modalities import guess_modality
from uqcore.data.readers.archives import LIMITS
from uqcore.data.readers.dispatch import read_source
from uqcore.data.tables.columns import NO_COLUMN, ColumnFlags
from uqcore.data.tables.sheets import SHEET_SUFFIXES, read_sheet
from uqcore.errors import UserError
from uqcore.pipeline.config import RunConfig
from uqcore.present import wording as say
from uqcore.present.blocks import Block, Table, Text
from uqcore.present.pages.data_page import source_summary
from uqcore.store.cache import Cache

T = TypeVar("T")
_AUTOMATIC = "Find it for me"
_MAX_TABLES = 20


@dataclass(frozen=True)
class Candidate:
    """A source that can be read, ready for the rest of the form."""

    key: str
    """Tells this source's widgets from those of the one before."""
    config: RunConfig
    """Its name and modality are suggestions."""
    grades: tuple[str, ...] = ()
    """Its classes, unless their order is known."""
    archive: bytes | None = None


@dataclass(frozen=True)
class _Preview:
    """What reading a source showed. It refers to no file, since a ZIP's are deleted at once."""

    tables: list[str]
    headings: list[str]
    error: str = ""
    blocks: Sequence[Block] = ()
    candidate: Candidate | None = None


def _memoized(slot: str, key: object, compute: Callable[[], T]) -> T:
    """One slow result, kept for this tab so that typing a name does not read every file again."""
    if st.session_state.get(slot, [None])[0] != key:
        st.session_state.pop(slot, None)
        with st.spinner("Looking through the files"):
            st.session_state[slot] = key, compute()
    return cast(T, st.session_state[slot][1])


def from_zip(cache: Cache, key: str) -> Candidate | None:
    paragraph(
        "Put each class in a folder of its own, or put a CSV or Excel table of image names, labels "
        f"and patients beside the images. Then ZIP the lot. The limits are {LIMITS}. The images "
        "stay on this server until you remove the data set.",
        "note",
    )
    file = st.file_uploader("ZIP file", "zip", key=key, max_upload_size=LIMITS.megabytes)
    if file is None:
        return None

    def read(choices: RunConfig) -> _Preview:
        # Unpacked anew for each reading, so that nothing is on disk if the visitor leaves.
        with changes.unpacked(cache, file.getvalue()) as folder:
            return _read_preview(cache, file.file_id, source_in(folder), choices)

    candidate = _show_preview(file.file_id, Path(file.name).stem, read)
    return candidate and replace(candidate, archive=file.getvalue())


def from_folder(cache: Cache, key: str) -> Candidate | None:
    root = data_root()
    typed = st.selectbox(
        "Folder",
        offered_folders(root) if root else [],
        None,
        key=key,
        placeholder="Choose a folder, or type the path of one inside it",
        accept_new_options=True,
    )
    if not typed:
        for slot in ("folder", "preview"):  # So that choosing it again reads it again.
            st.session_state.pop(slot, None)
        return None
    path = _memoized("folder", typed, lambda: under_root(typed))
    if not path.is_dir() and path.suffix != ".npz":
        raise UserError(f"'{typed}' is a file. Choose the folder that holds the images.")
    name = path.name.removesuffix(".npz")
    return _show_preview(typed, name, lambda choices: _read_preview(cache, typed, path, choices))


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
    kinds = dataset.task.terms.kinds
    by_hand = f"This set cannot be downloaded for you. {dataset.access} Then add its folder or ZIP."
    blocks: list[Block] = [
        Text(f"{say.modality_name(dataset.modality)}, {len(dataset.classes)} {kinds}.", "lead"),
        Text(dataset.access, "note") if dataset.downloads else Text(by_hand, "warning", "access"),
        Table(["Class"], [[label] for label in dataset.classes], "classes-found"),
        Text(f"Licence: {dataset.licence}. {dataset.citation}", "note"),
        *(Text(warning, "warning") for warning in dataset.warnings),
    ]
    panel(blocks, "found")
    config = RunConfig(name, name=name, modality=dataset.modality)
    return Candidate(name, config) if dataset.downloads else None


def _show_preview(key: str, name: str, read: Callable[[RunConfig], _Preview]) -> Candidate | None:
    """Shows a source, with boxes for what the command line takes as --labels and column flags."""
    table_key = f"table-{key}"
    table = st.session_state.get(table_key)
    column_keys = {kind: f"column-{kind}-{key}-{table}" for kind in COLUMNS}
    columns = {f"{kind}_column": st.session_state.get(column_keys[kind]) for kind in COLUMNS}
    choices = RunConfig.from_keywords({"source": "", "name": name, "labels": table, **columns})
    preview = _memoized("preview", (key, choices), lambda: read(choices))
    question, row = st.container(), st.container(horizontal=True)
    if preview.tables:
        row.selectbox("Labels table", preview.tables, None, key=table_key, placeholder=_AUTOMATIC)
    headings = preview.headings
    for kind in COLUMNS if headings else ():
        row.selectbox(
            f"{kind.capitalize()} column",
            headings if kind == "image" or NO_COLUMN in headings else [*headings, NO_COLUMN],
            None,
            lambda column: column if column in headings else "No such column",
            key=column_keys[kind],
            placeholder=_AUTOMATIC,
        )
    if preview.candidate:
        panel(preview.blocks, "found")
    else:
        with question:
            paragraph(preview.error, "warning")
    return preview.candidate


def _read_preview(cache: Cache, key: str, path: Path, choices: RunConfig) -> _Preview:
    """Reads the source at `path`, to which `choices.labels` is relative."""
    tables, name = _tables_below(path), choices.name or ""
    labels = path / choices.labels if choices.labels else None
    if labels and labels not in tables:  # The choice comes from the browser.
        raise UserError("That table is not in this source. Choose the source again.")
    nearest = [table for table in tables if table.parent == tables[0].parent]
    preview = _Preview(
        [table.relative_to(path).as_posix() for table in tables],
        _headings([labels] if labels else nearest),
    )
    config = replace(choices, source=path, labels=labels)
    try:
        source = read_source(path, config.read_options, cache.downloads, lambda *_: None)
    except UserError as error:
        return replace(preview, error=page_text(error.notice, {path: f"'{name}'"}))
    blocks = source_summary(source)
    if source.known_as:
        title = DATASETS[source.known_as].title
        blocks.insert(0, Text(f"Recognised as {title}.", "remark", "recognised"))
    grades = () if source.task.ordered or source.task.multi_label else source.classes
    config = replace(config, modality=source.modality or guess_modality(name))
    return replace(preview, blocks=blocks, candidate=Candidate(key, config, grades))


def _tables_below(folder: Path) -> list[Path]:
    """The CSV and Excel files at any depth, the nearest first."""
    tables = []
    for parent, subfolders, files in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        sheets = (name for name in files if name.lower().endswith(tuple(SHEET_SUFFIXES)))
        tables += [Path(parent, name) for name in sheets if not is_hidden(name)]
    return sorted(tables, key=lambda table: (len(table.parts), table))[:_MAX_TABLES]


def _headings(tables: list[Path]) -> list[str]:
    headings: list[str] = []
    for table in tables:
        with suppress(UserError):  # Reading the source says what is wrong with it.
            headings.extend(read_sheet(table, ColumnFlags().is_heading).columns)
    return list(dict.fromkeys(headings))
