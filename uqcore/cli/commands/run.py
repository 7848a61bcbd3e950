"""`uqcore run`."""

import time
from collections.abc import Sequence
from contextlib import suppress

import typer

from uqcore.cli.flags import with_flags_of
from uqcore.cli.text.report import print_overview
from uqcore.cli.text.validation import print_validations
from uqcore.errors import UserError
from uqcore.pipeline.audit_ahead import audit_ahead
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.preview import preview_run
from uqcore.pipeline.reporter import Terminal
from uqcore.pipeline.run import run_studies
from uqcore.present.sections.preview import preview_text
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.study import Study
from uqcore.study.audit.auditing import stored_audit
from uqcore.study.first_views.usual_report import opened_for_report, usual_report
from uqcore.study.results.report import report_row
from uqcore.study.results.validation import shift_row
from uqcore.study.study import is_large
from uqcore.study.study_choice import recommended_file

_AUDIT_SECONDS, _AUDIT_SECONDS_PER_CASE = 2.0, 0.0006
_AUDIT_SHARE = 0.05
"""The most that an audit which nobody asked for is expected to add to a run."""


@with_flags_of(RunConfig)
def run(config: RunConfig) -> None:
    if config.dry_run:
        typer.echo(preview_text(preview_run(config)))
        return
    began, studies = time.monotonic(), run_studies(config)
    if config.test_on is None:
        print_overview([report_row(study, study.sets(), DEFAULT_ALPHA) for study in studies])
        with suppress(UserError, MemoryError):  # The run is done, whatever happens from here on.
            _prepare_report(studies, config.device, time.monotonic() - began)
        return
    for backbone in dict.fromkeys(study.backbone for study in studies):
        sites = [study for study in studies if study.backbone == backbone]
        rows = [shift_row(site, site.sets(), DEFAULT_ALPHA) for site in sites]
        print_validations(rows, sites[0].info.noun)


def _prepare_report(studies: Sequence[Study], device: str, seconds: float) -> None:
    """Stores small studies' usual reports, and an audit that adds little to these seconds."""
    for study in studies:
        if not is_large(study.info):
            usual_report(opened_for_report(study.cache, study.file))
    best = recommended_file([study.file for study in studies])
    study = next(each for each in studies if each.file is best)
    expected = _AUDIT_SECONDS + _AUDIT_SECONDS_PER_CASE * study.info.images
    if expected <= _AUDIT_SHARE * seconds and not stored_audit(study):
        with Terminal() as terminal:
            audit_ahead([study], terminal, device)
