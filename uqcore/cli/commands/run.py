"""`uqcore run`."""

import typer

from uqcore.cli.flags import with_flags_of
from uqcore.cli.text.report import print_overview
from uqcore.cli.text.validation import print_validations
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.preview import preview_run
from uqcore.pipeline.run import run_studies
from uqcore.present.sections.preview import preview_text
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.study.results.report import report_row
from uqcore.study.results.validation import shift_row


@with_flags_of(RunConfig)
def run(config: RunConfig) -> None:
    if config.dry_run:
        typer.echo(preview_text(preview_run(config)))
        return
    studies = run_studies(config)
    if config.test_on is None:
        print_overview([report_row(study, study.sets(), DEFAULT_ALPHA) for study in studies])
        return
    for backbone in dict.fromkeys(study.backbone for study in studies):
        sites = [study for study in studies if study.backbone == backbone]
        rows = [shift_row(site, site.sets(), DEFAULT_ALPHA) for site in sites]
        print_validations(rows, sites[0].info.noun)
