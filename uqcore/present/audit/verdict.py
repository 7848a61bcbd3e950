"""One verdict on a study, which Overview, Audit and the report all give."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from uqcore.present import wording as say
from uqcore.present.audit.concerns import concerns
from uqcore.present.audit.doubts import Doubt, doubts
from uqcore.store.cache import StudyFile
from uqcore.study import Study
from uqcore.study.audit.records import SEVERITIES, Audit

Level = Literal["serious", "caution", "unchecked", "clear"]
TITLES: dict[Level, str] = {
    "serious": "Do not rely on it",
    "caution": "Use with caution",
    "unchecked": "Not checked yet",
    "clear": "No problem found",
}
_NO_APPROVAL = "This is not an approval for clinical use: the checks find only some faults."
_UNAUDITED = "The data has not been audited yet."


@dataclass(frozen=True)
class Verdict:
    """How far a study can be trusted. No sentence of it names an image or a patient."""

    doubts: Sequence[Doubt]
    """Those that its results raise. The audit's findings and its stored warnings are not here."""
    reasons: Sequence[Doubt]
    """All that counts against it, from any source, the weightiest first."""
    checks_not_run: int | None
    """None where there is no audit yet."""

    @property
    def level(self) -> Level:
        if self.reasons:
            return "serious" if self.reasons[0].severity == "serious" else "caution"
        return "unchecked" if self.checks_not_run is None else "clear"

    @property
    def title(self) -> str:
        partly = self.level == "clear" and self.checks_not_run
        return TITLES[self.level] + (" in the checks that could run" if partly else "")

    @property
    def reason(self) -> str:
        """The main reason, and what the verdict leaves open."""
        sentences = [each.reason for each in self.reasons[:1]]
        if others := len(self.reasons[1:]):
            verb = "is" if others == 1 else "are"
            sentences.append(f"There {verb} {say.counted(others, 'other problem')}.")
        if self.checks_not_run is None:
            sentences.append(_UNAUDITED)
        elif not self.reasons:
            if self.checks_not_run:
                sentences.append(f"{say.counted(self.checks_not_run, 'check')} could not run.")
            sentences.append(_NO_APPROVAL)
        return " ".join(sentences)

    def __str__(self) -> str:
        return f"{self.title}. {self.reason}"


def verdict_of(
    study: Study, audit: Audit | None, files: Sequence[StudyFile] | None = None
) -> Verdict:
    """The verdict on a study's recommended head. `files` are the cache's, if already listed."""
    own = doubts(study, files)
    findings = audit.findings if audit else []
    found = [
        *(doubt for doubt in own if doubt.severity == "serious"),
        *(Doubt(each.severity, each.summary, each.evidence) for each in findings),
        *(doubt for doubt in own if doubt.severity != "serious"),
        *(Doubt(each.severity, each.reason) for each in concerns(study.info, audit)),
    ]
    reasons = [doubt for doubt in dict.fromkeys(found) if doubt.severity != "note"]
    reasons.sort(key=lambda doubt: SEVERITIES.index(doubt.severity))
    not_run = sum(len(check.not_run) for check in audit.checks.values()) if audit else None
    return Verdict(own, reasons, not_run)
