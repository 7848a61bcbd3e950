"""A source's preview in words: as text for `--dry-run`, and as blocks for the Data page."""

from collections.abc import Callable, Mapping, Sequence

from uqcore.data.datasets.catalogue import DATASETS
from uqcore.data.steps import Step
from uqcore.errors import for_terminal
from uqcore.notices import Notice
from uqcore.pipeline.preview import Preview
from uqcore.pipeline.training.preparation import skipped_lines
from uqcore.present import wording as say
from uqcore.present.blocks import Block, Card, Gallery, Row, Section, Table, Text
from uqcore.tasks import TASKS

FOUND_LATER = "Identical and unreadable images are found only in the run, which reads every file."
NO_FINDING = "(no finding)"
_KINDS = {
    "classes": "one class for each {case}",
    "grades": "one grade for each {case}, from the lowest to the highest",
    "findings": "any number of findings for each {case}",
}


def preview_text(preview: Preview) -> str:
    """What `--dry-run` prints."""
    cells = [[_one_line(cell) for cell in row] for row in _count_rows(preview)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    table = [
        "  ".join(["", name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in cells
    ]
    facts = _facts(preview) | _planned_parts(preview) | _subgroups(preview, "Columns for --by")
    steps = [step.note for step in preview.steps]
    left_out = [*steps, *skipped_lines(dict(preview.skipped))] or ["Nothing was left out."]
    later = [] if preview.imported else [FOUND_LATER]
    paragraphs = [
        [f"{preview.name}: {_headline(preview)}"],
        table,
        [f"{f'{subject}:':<18}{fact}" for subject, fact in facts.items()],
        [*left_out, *preview.notes],
        [f"Warning: {warning}" for warning in preview.warnings],
        [" ".join(["This was a dry run, and nothing was stored.", *later])],
    ]
    return "\n\n".join("\n".join(map(_one_line, lines)) for lines in paragraphs if lines)


def preview_blocks(preview: Preview, known_as: str = "") -> list[Block]:
    """The answer, with each class's count."""
    headings, *rows = _count_rows(preview)
    origin = f"The patients come from {preview.patients_from}." if preview.patients else ""
    title = DATASETS[known_as].title if known_as else ""
    return [
        Text(title and f"Recognised as {title}.", "remark", "recognised"),
        Text(f"Found {_headline(preview)}", "lead", "found"),
        Text(" ".join([origin, *map(_step_in_words, preview.steps)]).strip(), name="origin"),
        Table(headings, rows, "classes-found"),
    ]


def preview_remarks(
    preview: Preview, samples: Mapping[str, Sequence[Card]], worded: Callable[[Notice], str]
) -> list[Block]:
    """The warnings, a few images of each class, and details. `worded` turns flags to controls."""
    galleries: list[Block] = [
        Section(name, [Gallery(cards, [], "", "small", "samples")])
        for name, cards in samples.items()
    ]
    small = [notice for notice in preview.notices if notice.code == "small-role"]
    others = [notice for notice in preview.notices if notice not in small]
    warnings = [*map(worded, others), *skipped_lines(dict(preview.skipped))]
    if small:
        warnings.append("This is a small data set, so its figures will be rough.")
    facts = [list(fact) for fact in (_facts(preview) | _subgroups(preview)).items()]
    notes = [*small, *map(Notice.of, (*preview.notes, FOUND_LATER))]
    details: list[Block] = [Table(["", ""], facts, "facts-found")]
    details += [Text(worded(note), "note") for note in notes]
    return [
        *(Text(warning, "warning") for warning in warnings),
        *(Row(galleries[start : start + 2]) for start in range(0, len(galleries), 2)),
        Section("Details", details, folded=True),
    ]


def _one_line(text: str) -> str:
    return for_terminal(text).replace("\n", " ").rstrip()


def _headline(preview: Preview) -> str:
    task = TASKS[preview.task]
    files = f" of {say.counted(preview.files, preview.file_noun)}" if preview.files else ""
    return (
        f"{say.counted(preview.cases, preview.noun)}{files}, "
        f"{task.terms.counted(len(preview.classes))}, {say.patients(preview.patients)}."
    )


def _count_rows(preview: Preview) -> list[list[str]]:
    """The headings, and a row for each class."""
    counts = dict(preview.classes)
    if preview.without_finding:
        counts[NO_FINDING] = preview.without_finding
    rows = [[TASKS[preview.task].terms.kind.capitalize(), f"{preview.noun.capitalize()}s"]]
    rows += [[name, f"{count:,}"] for name, count in counts.items()]
    if not preview.uncertain:
        return rows
    ignored = [
        "Uncertain, ignored",
        *(f"{preview.uncertain.get(name, 0):,}" for name in preview.classes),
    ]
    return [[*row, cell] for row, cell in zip(rows, [*ignored, ""], strict=False)]


def _counts(by_name: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in by_name.items())


def _facts(preview: Preview) -> dict[str, str]:
    patients = f"{preview.patients:,}, from {preview.patients_from}"
    splits = _counts(preview.splits) or "none given"
    if len(preview.splits) < 2:
        splits += f", so all {'folds' if preview.folds else 'roles'} are drawn"
    bags = {"One answer per": preview.answer_per} if preview.answer_per else {}
    return {
        **bags,
        "Labels": _KINDS[preview.task].format(case=preview.noun),
        "Patients": patients if preview.patients else "no ids",
        "Splits": splits,
    }


def _planned_parts(preview: Preview) -> dict[str, str]:
    if not preview.folds:
        return {"Roles, roughly": _counts(preview.roles)}
    sizes = ", ".join(f"{size:,}" for size in preview.folds)
    return {"Folds, roughly": f"{sizes}; every {preview.noun} is tested and calibrates"}


def _subgroups(preview: Preview, subject: str = "Subgroups by") -> dict[str, str]:
    return {subject: ", ".join(preview.columns) or "none"}


def _step_in_words(step: Step) -> str:
    count = say.counted(step.count, step.unit)
    if step.option == "rename":
        return f"Renaming {step.rule.replace('=', ' to ', 1)} moved {count}."
    rule = step.rule.replace("!=", " is not ", 1) if "!=" in step.rule else step.rule
    return f"Keeping only rows where {rule.replace('=', ' is ', 1)} left out {count}."
