"""What the cache holds of a data set."""

from collections.abc import Sequence

from uqcore.data.modalities import OTHER
from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Row, Section, Table, Text
from uqcore.present.sections.baseline_warning import pixels_warning
from uqcore.store.cache import StudyFile
from uqcore.store.records import StudyInfo
from uqcore.store.study_file import read_study
from uqcore.study.study_choice import comparable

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


def stored_dataset(files: Sequence[StudyFile], size: int) -> list[Block]:
    """A summary of one data set's readable studies. The newest speaks for its cases."""
    newest = max(files, key=lambda file: file.info.created)
    info = newest.info
    facts = f"{say.counted(info.images, info.noun)}, {say.patients(info.patients)}."
    if info.modality != OTHER:
        facts = f"{say.modality_name(info.modality)}: {facts}"
    if info.cross_validated:
        facts += f" Every {info.unit} is tested (cross-validation in {info.folds} folds)."
    by_role = "" if info.cross_validated else " and role"
    rows = [_study_row(file.info, info) for file in files]
    studies = Table(["Backbone", "Made on", "Recommended calibration"], rows, "studies")
    blocks: list[Block] = [
        Text(info.dataset, "heading"),
        Text(f"{facts} {disk_size(size)} on disk.", name="facts"),
        Text(say.SYNTHETIC if info.synthetic else "", "warning"),
        Row(
            [
                Section(
                    f"{info.noun.capitalize()}s by {info.task.terms.kind}{by_role}", [_counts(info)]
                ),
                Section("Studies", [studies]),
            ]
        ),
    ]
    if lines := [*pixels_warning(comparable(newest, files)), *info.warnings]:
        warnings: list[Block] = [Text(line, "warning") for line in lines]
        blocks.append(Section(say.counted(len(warnings), "warning"), warnings, folded=True))
    if info.notes:
        blocks.append(Section("Notes", [Text(note, "note") for note in info.notes], folded=True))
    if info.skipped:
        blocks.append(_skipped(read_study(newest.path).skipped))
    return [*blocks, Text(info.credit, "note")]


def _study_row(info: StudyInfo, newest: StudyInfo) -> list[str]:
    other = "" if info.fingerprint == newest.fingerprint else " (other cases)"
    return [info.backbone + other, info.created[:10], say.calibration_name(info.recommended)]


def _counts(info: StudyInfo) -> Table:
    roles = [_ROLES.get(role, (role, "")) for role in info.class_counts]
    by_class = list(zip(*info.class_counts.values(), strict=True))
    rows = list(zip(info.classes, by_class, strict=True))
    if not info.task.multi_label:  # An image with two findings would count twice.
        rows.append(("All", tuple(map(sum, info.class_counts.values()))))
    shown = 0 if info.cross_validated else len(roles)  # With folds, each image has every role.
    headings = [Cell(name, tip=tip) for name, tip in roles[:shown]]
    return Table(
        [info.task.terms.kind.capitalize(), *headings, "All"],
        [[name, *(f"{count:,}" for count in (*row[:shown], sum(row)))] for name, row in rows],
        "counts",
    )


def _skipped(skipped: dict[str, str]) -> Section:
    rows = [list(item) for item in skipped.items()]
    blocks: list[Block] = [Table(["File", "Why"], rows[:SKIPPED_SHOWN], "skipped")]
    if len(rows) > SKIPPED_SHOWN:
        blocks.append(Text(f"These are the first {SKIPPED_SHOWN}.", "note"))
    return Section(f"{say.counted(len(rows), 'file')} skipped", blocks, folded=True)
