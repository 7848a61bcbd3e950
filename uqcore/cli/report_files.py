"""The files that `uqcore report` writes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from uqcore.errors import UserError
from uqcore.pipeline.reporter import Terminal
from uqcore.present.view import View


@dataclass(frozen=True)
class Wanted:
    html: Path | None
    images: bool
    figures: Path | None
    table: Path | None

    def __post_init__(self) -> None:
        if self.images and not self.html:
            raise UserError("--images puts images in the HTML report. Add --html FILE.")
        if self.table and self.table.suffix.lower() not in (".tex", ".csv", ".md"):
            raise UserError(
                f"Cannot tell the format of {self.table}. End its name in .tex, .csv or .md."
            )

    def __bool__(self) -> bool:
        return bool(self.html or self.figures or self.table)

    def write(self, views: Sequence[View], faults: Sequence[str]) -> None:
        # Matplotlib is slow to import, and nothing else needs it.
        from uqcore.present.printed.files import figure_files, html_file, table_file
        from uqcore.present.printed.report import Report

        report, note = Report(views, self.images, faults), Terminal().note
        if self.figures:
            with _writing(self.figures, "--figures"):
                self.figures.mkdir(parents=True, exist_ok=True)
            files = dict(figure_files(report))
            for name, content in files.items():
                write_file(self.figures / name, content, "--figures")
            note(f"Wrote {len(files)} files to {self.figures}: each chart as SVG, PDF and CSV.")
        if self.html:
            write_file(self.html, html_file(report), "--html")
            note(f"Wrote {self.html}, with {'' if report.has_images else 'no '}patient images.")
        if self.table:
            write_file(self.table, table_file(report, self.table.suffix.lower()), "--table")
            note(f"Wrote the comparison with {views[0].name} to {self.table}.")


def write_file(path: Path, content: bytes, option: str) -> None:
    with _writing(path, option):
        path.write_bytes(content)


@contextmanager
def _writing(path: Path, option: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Choose another {option}."
        ) from error
