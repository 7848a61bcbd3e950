"""A source read under a visitor's choices: its preview or its question, and what menus offer."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from uqcore.dashboard.components.errors import page_text
from uqcore.data.images.decoding import as_jpeg
from uqcore.data.images.discovery import is_hidden
from uqcore.data.imports.numeric_table import NumberTable
from uqcore.data.modalities import OTHER, guess_modality
from uqcore.data.parallel import attempt
from uqcore.data.patients.path_ids import suggest_pattern
from uqcore.data.source import Source
from uqcore.data.spelling import natural_order
from uqcore.data.splits import has_held_out_split, suggested_folds, with_output_roles, with_roles
from uqcore.data.tables.columns import ColumnFlags
from uqcore.data.tables.sheets import SHEET_SUFFIXES, read_sheet, suffix_of
from uqcore.data.units import has_patients, unit_count
from uqcore.errors import UserError
from uqcore.notices import Notice
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.preview import Preview, planned_source
from uqcore.pipeline.run import opened_source
from uqcore.present.blocks import Block, Card
from uqcore.present.sections.preview import NO_FINDING, preview_blocks, preview_remarks
from uqcore.store.cache import Cache

_MAX_TABLES, _MAX_VALUES = 20, 200
_MAX_PATTERN_LENGTH, _MAX_REPEATS = 200, 100_000
_CLASSES_SHOWN, _SAMPLES_OF_A_CLASS, _SAMPLE_SIDE = 16, 4, 160
_WHICH_NUMBERS = Notice(
    "which-numbers",
    "This is a table of numbers. Which columns hold your model's output?",
    option="output_column",
)
_NO_IMAGES_WITH_IT = Notice(
    "table-alone",
    "This table came with no images",
    "If it labels images, put them in a ZIP or folder with it. If it holds your model's output, "
    "choose those columns.",
    option="output_column",
)


@dataclass(frozen=True)
class Extent:
    """What decides between folds and a single split."""

    units: int
    unit: str
    official_split: bool
    noun: str = "image"


@dataclass
class Reading:
    """What reading a source showed. It refers to no file, since a ZIP's are deleted at once."""

    tables: list[str]
    values: dict[str, list[str]] = field(default_factory=dict)
    """Each column's values. Empty for one that has too many to choose from."""
    is_import: bool = False
    tiled: str = ""
    """`slides` or `features`, where each file holds many tiles."""
    question: str = ""
    """Why it cannot be read yet."""
    option: str = ""
    """The option that answers the question, if one is known to."""
    classes: tuple[str, ...] = ()
    may_be_grades: bool = False
    pattern: str = ""
    """One that finds the unused patient ids in the paths."""
    pattern_offer: str = ""
    answer: Sequence[Block] = ()
    remarks: Sequence[Block] = ()
    extent: Extent | None = None
    config: RunConfig | None = None
    """The run, once the source can be read. Its name and modality are suggestions."""


def read(cache: Cache, path: Path, choices: RunConfig) -> Reading:
    """Reads the source at `path`, to which `choices.labels` is relative."""
    tables, labels = _tables_below(path), choices.labels
    if labels and not choices.read_options.ignores_tables:
        labels = path / labels
        if labels not in tables:  # The choice comes from the browser.
            raise UserError("That table is not in this source. Choose the source again.")
    reading = Reading([table.relative_to(path).as_posix() for table in tables])
    nearest = [table for table in tables if table.parent == tables[0].parent]
    if suffix_of(path) in SHEET_SUFFIXES:
        nearest = [path]
    for table in [labels] if isinstance(labels, Path) else nearest:
        with suppress(UserError):  # Reading the source says what is wrong with it.
            reading.values |= _values_of(read_sheet(table, ColumnFlags().is_heading))
    config = replace(choices, source=path, labels=labels)
    names = {path: f"'{choices.name}'", path.parent: "its folder"}
    worded = partial(page_text, names=names)
    try:
        source = _planned(cache, config, reading)
    except UserError as error:
        notice = error.notice
        if notice.code == "no-images" and path.is_file():
            notice, reading.is_import = _NO_IMAGES_WITH_IT, True
        elif (
            notice.code == "may-have-seen"
        ):  # Its summary names a study that the page has not shown.
            notice = replace(notice, summary="Did your model train on any of these cases?")
        option = notice.option
        if config.answer_per:
            with suppress(UserError):  # The menu of grades needs the classes.
                files = _planned(
                    cache, replace(config, answer_per=None, pooling=None, order=()), reading
                )
                reading.classes, reading.tiled = files.classes, files.tiled
                option = "answer_per"
        return replace(reading, question=worded(notice), option=option)
    cases, unit = source.cases, "case" if reading.is_import else source.noun
    unit = "patient" if has_patients(cases) else unit
    extent = reading.extent = Extent(
        unit_count(cases), unit, has_held_out_split(source), source.noun
    )
    if folds := suggested_folds(extent.units, extent.official_split):
        # The warnings are those of the choice that the form starts from.
        of_outputs = config.outputs or config.output_column
        with suppress(UserError):
            source = (with_output_roles if of_outputs else with_roles)(source, config.seed, folds)
    preview, files = Preview.of(source, config), source.members or source
    for offer in [notice for notice in preview.notices if notice.code == "ids-in-paths"]:
        reading.pattern, reading.pattern_offer = suggest_pattern(files.cases) or "", worded(offer)
        others = (n for n in preview.notices if n.code not in (offer.code, "no-patient-ids"))
        preview = replace(preview, notices=tuple(others))
    modality = source.modality if source.modality != OTHER else None
    return replace(
        reading,
        values=_values_of(files.columns) | reading.values,
        classes=source.classes,
        tiled=source.tiled,
        may_be_grades=not (source.task.ordered or source.task.multi_label or config.answer_per),
        answer=preview_blocks(preview, source.known_as),
        remarks=preview_remarks(preview, _samples(files), worded),
        config=replace(config, modality=modality or guess_modality(choices.name or "")),
    )


def _planned(cache: Cache, config: RunConfig, reading: Reading) -> Source:
    _check_pattern(config.patient_pattern or "")
    # A cache that is never made: a table must not join a stored data set of the suggested name.
    context = RunContext(Cache(cache.root / ".none"), config=replace(config, confined=True))
    reading.is_import = config.imports
    opened = opened_source(context)
    if isinstance(opened, NumberTable):
        reading.is_import = True
        reading.values = {name: reading.values.get(name, []) for name in opened.headings}
        if not config.imports:
            raise UserError(_WHICH_NUMBERS)
    return planned_source(opened, context)


def _check_pattern(pattern: str) -> None:
    """Refuses a pattern whose mere compiling could fill the memory. A search has a time limit."""
    if len(pattern) <= _MAX_PATTERN_LENGTH:
        counts = (re.sub(r"\D", "", least) for least in re.findall(r"\{([^{},]*)", pattern))
        if math.prod(int(count or 1) or 1 for count in counts) <= _MAX_REPEATS:
            return
    summary = "The patient pattern is too long, or repeats too much"
    remedy = r"For person12_film_3.png, write person(\d+)_."
    raise UserError(Notice("bad-patient-pattern", summary, remedy, option="patient_pattern"))


def _tables_below(folder: Path) -> list[Path]:
    """The CSV and Excel files at any depth, the nearest first."""
    tables = []
    for parent, subfolders, files in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        sheets = (name for name in files if name.lower().endswith(tuple(SHEET_SUFFIXES)))
        tables += [Path(parent, name) for name in sheets if not is_hidden(name)]
    return sorted(tables, key=lambda table: (len(table.parts), table))[:_MAX_TABLES]


def _values_of(table: pd.DataFrame) -> dict[str, list[str]]:
    distinct = {str(name): cells.fillna("").unique() for name, cells in table.items()}
    return {
        name: sorted(values, key=natural_order) if len(values) <= _MAX_VALUES else []
        for name, values in distinct.items()
    }


def _samples(source: Source) -> Mapping[str, list[Card]]:
    """A few images of each class, spread over its files. One that is unreadable is passed over."""
    if source.pixels is None or source.tiled:
        return {}
    cases = source.cases.reset_index(drop=True)
    codes = cases["labels"].explode().fillna(-1)
    samples = {}
    for code, name in [*enumerate(source.classes[:_CLASSES_SHOWN]), (-1, NO_FINDING)]:
        rows = codes.index[codes == code]
        spread = np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLES_OF_A_CLASS), dtype=int)
        images = cases["image"][rows[spread]].tolist()
        pictures = (attempt(partial(load, _SAMPLE_SIDE)) for load in source.pixels.loaders(images))
        samples[name] = [
            Card(image, as_jpeg(picture.image, _SAMPLE_SIDE))
            for image, picture in zip(images, pictures, strict=True)
            if not isinstance(picture, Exception)
        ]
    return {name: cards for name, cards in samples.items() if cards}
