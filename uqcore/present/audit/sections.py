"""An audit as blocks: the verdict, and the chart and pictures of each kind of finding."""

from collections.abc import Callable

from uqcore.present.audit import duplicates, labels, shift, shortcuts
from uqcore.present.audit.verdict import Verdict
from uqcore.present.blocks import Block, Text
from uqcore.present.view import View
from uqcore.study.audit.records import AuditFinding, Kind

SECTIONS: dict[Kind, Callable[[View, AuditFinding], list[Block]]] = {
    "shortcut": shortcuts.section,
    "duplicate": duplicates.section,
    "label": labels.section,
    "shift": shift.section,
}


def illustration(view: View, finding: AuditFinding) -> list[Block]:
    """The blocks that show a finding. Its summary, evidence and remedy are not among them."""
    return SECTIONS[finding.kind](view, finding) if finding.kind in SECTIONS else []


def verdict_blocks(verdict: Verdict) -> list[Block]:
    return [Text(f"{verdict.title}\n{verdict.reason}", f"trust-{verdict.level}", "trust")]
