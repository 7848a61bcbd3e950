"""What the cache holds of a data set, and what a new source would add."""

from collections import Counter
from collections.abc import Sequence

from uqcore.data.modalities import OTHER
from uqcore.data.source import Source
from uqcore.pipeline.training.preparation import skipped_lines
from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Row, Section, Table, Text
from uqcore.present.sections.baseline_warning import pixels_warning
from uqcore.store.cache import StudyFile
from uqcore.store.records import About
from uqcore.store.study_file import read_study
from uqcore.study.study import comparable

SKIPPED_SHOWN = 200
_ROLES = {
    "train": ("Train", "The model learns from these."),
    "tune": ("Tune", "These choose the model's settings."),
    "calibration": ("Calibrate", "These decide how long the lists of labels are."),
    "test": ("Test", "These measure how often the right answer is in the list."),
}


def disk_size(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size / 1e3:.0f} kB"


def _patients(count: int) -> str:
    return say.counted(count, "patient") if count else "no patient ids"


def holding(files: Sequence[StudyFile], size: int) -> list[Block]:
    """The readable studies of one data set. The newest speaks for its cases."""
    newest = max(files, key=lambda file: file.about.created)
    about = newest.about
    kind = f"{say.modality_name(about.modality)}: " * (about.modality != OTHER)
    facts = (
        f"{kind}{say.counted(about.images, 'image')}, "
        f"{_patients(about.patients)}. {disk_size(size)} on disk."
    )
    studies = Table(
        ["Backbone", "Made on", "Recommended calibration"],
        [_study_row(file.about, about) for file in files],
        "studies",
    )
    blocks: list[Block] = [
        Text(about.dataset, "heading"),
        Text(facts, name="facts"),
        Text(say.SYNTHETIC * about.synthetic, "warning"),
        Row([Section("Images by class and role", [_counts(about)]), Section("Studies", [studies])]),
    ]
    if lines := [*pixels_warning(comparable(newest, files)), *about.warnings]:
        warnings: list[Block] = [Text(line, "warning") for line in lines]
        blocks.append(Section(say.counted(len(warnings), "warning"), warnings, folded=True))
    if about.notes:
        blocks.append(Section("Notes", [Text(note, "note") for note in about.notes], folded=True))
    if about.skipped:
        blocks.append(_skipped(read_study(newest.path).skipped))
    return [*blocks, Text(about.credit, "note")]


def _study_row(about: About, newest: About) -> list[str]:
    other = " (other cases)" * (about.fingerprint != newest.fingerprint)
    return [about.backbone + other, about.created[:10], say.calibration_name(about.recommended)]


def _counts(about: About) -> Table:
    roles = [_ROLES.get(role, (role, "")) for role in about.class_counts]
    by_class = list(zip(*about.class_counts.values(), strict=True))
    rows = list(zip(about.classes, by_class, strict=True))
    if not about.multi_label:  # An image with two findings would count twice.
        rows.append(("All", tuple(map(sum, about.class_counts.values()))))
    return Table(
        ["Class", *(Cell(name, tip=tip) for name, tip in roles), "All"],
        [[name, *(f"{count:,}" for count in (*own, sum(own)))] for name, own in rows],
        "counts",
    )


def _skipped(skipped: dict[str, str]) -> Section:
    rows = [list(item) for item in skipped.items()]
    blocks: list[Block] = [Table(["File", "Why"], rows[:SKIPPED_SHOWN], "skipped")]
    if len(rows) > SKIPPED_SHOWN:
        blocks.append(Text(f"These are the first {SKIPPED_SHOWN}.", "note"))
    return Section(f"{say.counted(len(rows), 'file')} skipped", blocks, folded=True)


def found(source: Source) -> list[Block]:
    """A source's classes, for the user to check before anything slow begins."""
    counts = Counter(label for labels in source.cases["labels"] for label in labels)
    patients = len(set(source.cases["patient"]) - {""})
    lead = (
        f"Found {say.counted(len(source.cases), 'image')} in {len(source.classes):,} classes, "
        f"with {_patients(patients)}."
    )
    rows = [[name, f"{counts[k]:,}"] for k, name in enumerate(source.classes)]
    warnings = [*source.warnings, *skipped_lines(source.skipped)]
    if not patients:
        warnings.append(
            "Without patient ids, each image counts as another person. If anyone gave several "
            "images, add a labels table with a patient column, or the results will look too good."
        )
    return [
        Text(lead, "lead", "found"),
        Table(["Class", "Images"], rows, "classes-found"),
        *(Text(note, "note") for note in source.notes),
        *(Text(warning, "warning") for warning in warnings),
    ]
