"""`uqcore audit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from uqcore.cli import options
from uqcore.cli.flags import run_flag
from uqcore.cli.report_files import write_file
from uqcore.cli.text.audit import audited, print_audit
from uqcore.cli.text.output import note, print_json, warn
from uqcore.errors import UserError
from uqcore.present.audit.labels import review_file
from uqcore.present.wording import SYNTHETIC
from uqcore.study import open_study
from uqcore.study.audit.results import audit_rows, checks_not_run


def audit(
    name: options.DatasetName,
    backbone: options.OneBackbone = None,
    review: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Write the doubtful labels to FILE.csv, or with their pictures to FILE.html.",
        ),
    ] = None,
    as_json: options.AsJson = False,
    cache: options.CacheFolder = None,
    device: Annotated[str, run_flag("device")] = "auto",
) -> None:
    if review and review.suffix.lower() not in (".csv", ".html"):
        raise UserError(f"Cannot tell the format of {review}. End its name in .csv or .html.")
    study = open_study(name, backbone, cache=cache)
    found = audited(study, device)
    if review:
        write_file(review, review_file(study, found, review.suffix.lower()), "--review")
        note(f"Wrote the review list to {review}. It holds patient data.")
    if not as_json:
        print_audit(study, found)
        return
    for line in [SYNTHETIC] * study.info.synthetic + checks_not_run(study, found):
        warn(line)
    print_json(audit_rows(study, found))
