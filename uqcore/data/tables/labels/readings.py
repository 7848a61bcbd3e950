"""One label, or one set of findings, for each image, from a table that may give it several rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from uqcore.data.read_options import ReadOptions
from uqcore.data.selection import renamed_labels, renamed_marks
from uqcore.data.source import Pixels, Source, Step, labelled_source
from uqcore.data.spelling import alphanumeric_key, natural_order, unify_spelling
from uqcore.data.tables.faults import refuse_corrupted_cells
from uqcore.data.tables.finding_names import means_no_finding, names_a_finding
from uqcore.data.tables.findings import Findings, findings_in_columns, findings_in_lists
from uqcore.data.tables.labels.label_columns import LabelColumns
from uqcore.data.tables.labels.votes import majority, majority_class, refuse_clashes, union
from uqcore.data.tables.marks import NOT_A_MARK, PRESENT, read_marks
from uqcore.errors import UserError, listing

_READER = re.compile(
    "(rad|radiologist|reader|rater|annotator|grader|observer|label+er|reviewer|expert|doctor|dr"
    "|physician|clinician|pathologist|ophthalmologist|assessor|user|worker|(read|label+ed|annotated"
    "|graded|rated)by)(id|no|nr|number|name|code|initials)?"
)
_BOX = re.compile("b?box.*|[xy](min|max|[012]|cent(er|re))?|(min|max)[xy]")
_VERDICT = re.compile("(is)?(present|positive)|presence|value|status|mark|result|answer|label")
AGREEMENT = "agreement"
_MIN_REPEATED, _MAX_READERS = 3, 100


@dataclass(frozen=True)
class Readings:
    """What the table says of each image."""

    labels: "pd.Series[str]"
    """The class of each of the table's rows, or empty for none. An image's rows may disagree.

    With findings, any text: it is the same throughout an image's rows.
    """
    findings: Findings | None = None
    """At the first labelled row of each image."""
    spent: tuple[str, ...] = ()
    """The columns that are no facts about a case: findings, readers and boxes."""
    agreement: "pd.Series[str] | None" = None
    steps: Sequence[Step] = ()
    """The renames, where they had to come before an image's rows were compared."""

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.findings:
            notes.append(f"An image may have several findings: {listing(self.findings.names, 20)}.")
        if self.agreement is not None:
            disputed = (self.agreement == "disputed").sum()
            notes.append(f"Labels are the readers' majority. They differ on {disputed:,} images.")
        return notes

    def source(self, name: str, rows: pd.DataFrame, pixels: Pixels, table: pd.DataFrame) -> Source:
        """The source of `rows`, one for each image. Several may come from one row of the table."""
        columns = table.drop(columns=list(self.spent)).loc[rows.index]
        if self.agreement is not None:
            heading = "reader agreement" if AGREEMENT in columns else AGREEMENT
            columns[heading] = self.agreement.loc[rows.index].to_numpy()
        index = rows.index
        if not (index.is_unique and index.dtype.kind == "i"):
            rows, columns = rows.reset_index(drop=True), columns.reset_index(drop=True)
        if not self.findings:
            return labelled_source(name, rows, pixels, columns=columns)
        marks = self.findings.marks.loc[index].set_axis(rows.index)
        return Findings(marks).source(name, rows, pixels, columns)


def reader_column(table: pd.DataFrame, images: "pd.Series[str]") -> str | None:
    """The column that says who read the image, where some image has several readers."""
    names = (name for name in table.columns if _READER.fullmatch(alphanumeric_key(name)))
    return next((name for name in names if _varies_within(table[name], images)), None)


def read_readings(
    table: pd.DataFrame,
    images: "pd.Series[str]",
    classes: "pd.Series[str]",
    columns: LabelColumns,
    title: str,
    options: ReadOptions,
) -> Readings:
    """Joins each reader's rows, and takes the majority. `classes` is each row's, if it has one."""
    names, uncertain = list(columns.names), options.uncertain
    reader = reader_column(table, images)
    if columns.form == "marks":
        findings = findings_in_columns(table[names], title, uncertain)
        findings = findings.select(sorted(findings.names, key=natural_order))
    elif names and (long_form := _long_form(table, images, title, uncertain)):
        findings, names = long_form
    elif columns.form == "lists" or (
        columns.form == "class" and _lists_by_row(table, images, names[0], reader)
    ):
        refuse_corrupted_cells(table[names[0]], title)
        findings = findings_in_lists(table[names[0]], title, uncertain)
        reader = reader or _unnamed_reader(table, images, names[0], title)
    elif names and not images.is_unique:
        classes, steps = renamed_labels(classes, options.rename)
        if not reader:
            return Readings(classes, steps=steps)
        labels, agreement = majority_class(classes, images, table[reader], title, uncertain)
        return Readings(labels, None, () if agreement is None else (reader,), agreement, steps)
    else:
        return Readings(classes)
    labelled = pd.Series("findings", findings.marks.index).reindex(table.index, fill_value="")
    images = images.loc[findings.marks.index]
    if images.is_unique:
        return Readings(labelled, findings, tuple(names))
    table, steps = table.loc[images.index], []
    if options.rename:
        marks, steps = renamed_marks(findings.marks, options.rename)
        findings = Findings(marks)
    if columns.form == "marks" and not _has_boxes(table):
        refuse_clashes(findings.marks, images, table[reader] if reader else None, title)
    spent = tuple(n for n in table.columns if n in names or _varies_within(table[n], images))
    marks, agreement = union(findings.marks, [images, table[reader]] if reader else [images]), None
    if reader:
        marks, agreement = majority(marks, images.loc[marks.index], title, uncertain)
    return Readings(labelled, Findings(marks), spent, agreement, steps)


def _varies_within(cells: "pd.Series[str]", images: "pd.Series[str]") -> bool:
    return not images.is_unique and bool((cells.groupby(images).nunique() > 1).any())


def _has_boxes(table: pd.DataFrame) -> bool:
    names = [key for name in table.columns if _BOX.fullmatch(key := alphanumeric_key(name))]
    return len(names) > 1 or any("box" in name for name in names)


def _contradicted(labels: "pd.Series[str]", keys: "list[pd.Series[str]]") -> "pd.Series[bool]":
    """Which rows are in a group that has both 'No Finding' and a finding."""
    clear = labels.isin([label for label in labels.unique() if means_no_finding(label)])
    marked = ~clear & (labels != "")
    return clear.groupby(keys).transform("any") & marked.groupby(keys).transform("any")


def _lists_by_row(
    table: pd.DataFrame, images: "pd.Series[str]", name: str, reader: str | None
) -> bool:
    """Whether an image's rows list its findings. Otherwise two labels for it are a slip."""
    if images.is_unique:
        return False
    labels = pd.Series(unify_spelling(table[name]), table.index)[table[name] != ""]
    reader = reader or _explains_contradictions(table, images, name)
    keys = [images, table[reader]] if reader else [images]
    several = labels.groupby(keys).nunique() > 1
    if not several.any() or _contradicted(labels, keys).any():
        return False
    known = [text for text in (name, *labels.unique()) if names_a_finding(text)]
    common = several.sum() >= max(_MIN_REPEATED, len(several) / 20)
    return _has_boxes(table) or (common and bool(reader or len(known) > 1))


def _explains_contradictions(
    table: pd.DataFrame, images: "pd.Series[str]", name: str
) -> str | None:
    """The one column, whatever its heading, that parts 'No Finding' from an image's findings."""
    if not _contradicted(table[name], [images]).any():
        return None
    readers = [
        other
        for other in table.columns.drop(name)
        if table[other].nunique() <= _MAX_READERS
        and (table[other] != "").all()
        and table[name].groupby(table[other]).nunique().min() > 1
        and not _contradicted(table[name], [images, table[other]]).any()
    ]
    return readers[0] if len(readers) == 1 else None


def _unnamed_reader(
    table: pd.DataFrame, images: "pd.Series[str]", name: str, title: str
) -> str | None:
    """A reader column under an unusual heading. Without one, rows must not contradict."""
    if images.is_unique:
        return None
    if reader := _explains_contradictions(table, images, name):
        return reader
    for image in images[_contradicted(table[name], [images])].head(1):
        raise UserError(
            f"Rows {listing(images.index[images == image])} of {title} give {image} both a finding "
            "and none. Keep the right one or, if they are different readers', call that column "
            "'reader'."
        )
    return None


def _long_form(
    table: pd.DataFrame, images: "pd.Series[str]", title: str, uncertain: str | None
) -> tuple[Findings, list[str]] | None:
    """The findings of a table with rows such as `7.png, Effusion, 0`, and those two columns."""
    if images.is_unique:
        return None
    verdicts = [
        name
        for name in table.columns
        if _VERDICT.fullmatch(alphanumeric_key(name))
        and NOT_A_MARK not in (marks := read_marks(table[name]))
        and PRESENT in marks
    ]
    subjects = [
        name
        for name in table.columns.drop(verdicts)
        if re.fullmatch(
            "(finding|pathology|disease|condition|observation|class|label)(name)?",
            alphanumeric_key(name),
        )
        and _varies_within(table[name], images)
    ]
    if len(verdicts) != 1 or len(subjects) != 1:
        return None
    named = findings_in_lists(table[subjects[0]], title, uncertain).marks
    verdict = findings_in_columns(table.loc[named.index, verdicts], title, uncertain).marks
    return Findings(named * verdict.to_numpy()), [*subjects, *verdicts]
