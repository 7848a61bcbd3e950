"""An audit, for a clinician to read."""

from collections.abc import Iterable

import typer

from uqcore.cli.text.output import note, printable
from uqcore.errors import listing
from uqcore.present.audit.verdict import verdict_of
from uqcore.study import Study
from uqcore.study.audit import auditing
from uqcore.study.audit.records import Audit
from uqcore.study.audit.results import audit_rows, checks_not_run

_IMAGES_NAMED = 4
_SLOW_FROM = 5000


def audited(study: Study, device: str = "cpu") -> Audit:
    """The study's audit, after a word of warning if it will take a while."""
    # These bring the image readers along, which a report with a stored audit does without.
    from uqcore.pipeline.audit_ahead import audit_on
    from uqcore.pipeline.reporter import Terminal

    if study.info.images >= _SLOW_FROM and not auditing.stored_audit(study):
        cases = f"{study.info.images:,} {study.info.noun}s"
        note(f"Checking {cases}. This can take a minute or two.")
    return audit_on(study, device, Terminal())


def print_verdict(study: Study) -> None:
    """The lines that open a report."""
    verdict = verdict_of(study, auditing.stored_audit(study) or audited(study))
    typer.echo(printable(f"Verdict on {study.dataset} with {study.backbone}: {verdict}"))
    if verdict.reasons or verdict.checks_not_run:
        typer.echo("`uqcore audit` has the details.")
    typer.echo()


def print_audit(study: Study, audit: Audit) -> None:
    verdict, rows = verdict_of(study, audit), audit_rows(study, audit)
    mark = " (SYNTHETIC images: not real results)" if study.info.synthetic else ""
    typer.echo(printable(f"{study.dataset} with {study.backbone}{mark}"))
    typer.echo(printable(verdict))
    for row in rows:
        lines = [row["evidence"], f"What to do: {row['remedy']}"]
        if row["images"]:
            lines.insert(
                1, f"{study.info.noun.capitalize()}s: {listing(row['images'], _IMAGES_NAMED)}"
            )
        if row["kind"] == "label":
            lines.append("Add --review FILE.html for the list with pictures, or FILE.csv.")
        _print_part(f"{row['severity'].upper()} ({row['kind']}): {row['summary']}", lines)
    summaries = {row["summary"] for row in rows}
    others = (each for each in verdict.reasons if each.reason not in summaries)
    _print_part("Also against it:", (f"{each.severity.upper()}: {each.reason}" for each in others))
    _print_part("Passed:", (line for check in audit.checks.values() for line in check.passed))
    _print_part("Not checked:", checks_not_run(study, audit))


def _print_part(heading: str, lines: Iterable[str]) -> None:
    if body := [f"  {printable(line)}" for line in lines]:
        typer.echo("\n".join(["", printable(heading), *body]))
