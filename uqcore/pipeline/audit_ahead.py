"""Auditing on a chosen device: when asked, or ahead of the pages, so that none waits for it."""

from collections.abc import Iterable
from functools import partial

from uqcore.errors import UserError
from uqcore.pipeline.on_device import on_device
from uqcore.pipeline.reporter import Reporter
from uqcore.study import Study
from uqcore.study.audit.auditing import audit, stored_audit
from uqcore.study.audit.records import Audit


def audit_on(study: Study, device: str, reporter: Reporter) -> Audit:
    """The study's audit. One that is not yet stored is computed on this `--device`."""
    cases = 0 if stored_audit(study) else study.info.images
    return on_device(partial(audit, study), device, "the audit", reporter, cases)


def audit_ahead(studies: Iterable[Study], reporter: Reporter, device: str) -> None:
    """Stores each study's audit. The studies are already stored, so a failure only warns."""
    for study in studies:
        reporter.progress(f"Auditing {study.dataset} with {study.backbone}")
        try:
            audit_on(study, device, reporter)
        except (UserError, MemoryError) as error:
            cause = error if isinstance(error, UserError) else "It ran out of memory."
            reporter.warn(f"No audit of {study.dataset} with {study.backbone}. {cause}")
