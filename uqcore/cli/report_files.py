"""The files that commands write for the user."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from uqcore.cli.text.audit import audited
from uqcore.cli.text.output import note
from uqcore.errors import UserError
from uqcore.present.view import View
from uqcore.store.atomic import commit

_OFFICE = (".docx", ".xlsx")


@dataclass(frozen=True)
class ReportFiles:
    """The files that `uqcore report` is asked to write. False if there are none."""

    html: Path | None
    images: bool
    figures: Path | None
    table: Path | None
    tables: Path | None

    def __post_init__(self) -> None:
        if self.images and not self.html:
            raise UserError("--images puts images in the HTML report. Add --html FILE.")
        if self.table and self.table.suffix.lower() not in (*_OFFICE, ".tex", ".csv", ".md"):
            raise UserError(
                f"Cannot tell the format of {self.table}. "
                "End its name in .docx, .xlsx, .tex, .csv or .md."
            )

    def __bool__(self) -> bool:
        return bool(self.html or self.figures or self.table or self.tables)

    def write(self, views: Sequence[View], faults: Sequence[str]) -> None:
        # Matplotlib is slow to import, and nothing else needs it.
        from uqcore.present.report.content import Report
        from uqcore.present.report.files import figure_files, html_file
        from uqcore.present.report.tables.files import table_file, table_files

        report = Report(views, self.images, faults)
        if self.html or self.tables or (self.table and self.table.suffix.lower() in _OFFICE):
            audited(views[0].study)  # These give the verdict.
        if self.figures:
            files = dict(figure_files(report))
            write_folder(self.figures, files, "--figures")
            note(f"Wrote {len(files)} files to {self.figures}: each chart as SVG, PDF and CSV.")
        if self.html:
            write_file(self.html, html_file(report), "--html")
            note(f"Wrote {self.html}, with {'' if report.has_images else 'no '}patient images.")
        if self.table:
            suffix = self.table.suffix.lower()
            write_file(self.table, table_file(report, suffix), "--table")
            what = "every table" if suffix in _OFFICE else f"the comparison with {views[0].name}"
            note(f"Wrote {what} to {self.table}.")
        if self.tables:
            files = dict(table_files(report))
            write_folder(self.tables, files, "--tables")
            note(
                f"Wrote {len(files)} files to {self.tables}: each table as LaTeX, Markdown and "
                "CSV, and all of them for Word and Excel."
            )


def write_file(path: Path, content: bytes, option: str) -> None:
    """Writes a file that the user named with `option`. A failure leaves an earlier one whole."""
    _write_together({path: content}, option)


def write_folder(folder: Path, contents: Mapping[str, bytes], option: str) -> None:
    """Writes files by name into a folder. None is replaced until all are written."""
    with _write_errors_as_user_errors(folder, option):
        folder.mkdir(parents=True, exist_ok=True)
    _write_together({folder / name: content for name, content in contents.items()}, option)


def _write_together(contents: Mapping[Path, bytes], option: str) -> None:
    drafts: dict[Path, Path] = {}
    with ExitStack() as cleanup:
        for path, content in contents.items():
            with _write_errors_as_user_errors(path, option):
                if path.exists() and not path.is_file():  # A pipe must not be renamed over.
                    path.write_bytes(content)
                    continue
                temporary_folder = TemporaryDirectory(
                    prefix=".uqcore-", dir=_linked_file(path).parent
                )
                drafts[path] = Path(cleanup.enter_context(temporary_folder), "draft")
                if path.exists():
                    _create_with_same_access(drafts[path], path)
                drafts[path].write_bytes(content)
        for path, draft in drafts.items():
            with _write_errors_as_user_errors(path, option):
                commit(draft, _linked_file(path))


def _linked_file(path: Path) -> Path:
    """The file that a path leads to, so that a symbolic link stays a link."""
    return Path(os.path.realpath(path))


def _create_with_same_access(draft: Path, earlier: Path) -> None:
    """Creates an empty draft, as private or as read-only as the file that it will replace."""
    draft.touch()
    if os.name == "posix":
        with suppress(PermissionError):
            shutil.chown(draft, group=earlier.stat().st_gid)
    shutil.copymode(earlier, draft)


@contextmanager
def _write_errors_as_user_errors(path: Path, option: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(
            f"Cannot write {path}: {error.strerror}. Choose another {option}."
        ) from error
