"""A small study's report with no option changed, which is computed once and then stored."""

from contextlib import suppress

from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.store.atomic import CannotWrite
from uqcore.store.cache import Cache, StudyFile
from uqcore.store.first_views import write_first_views
from uqcore.study.first_views.lookup import as_file, recording, stored_result
from uqcore.study.results.records import ReportRow
from uqcore.study.results.report import report_row
from uqcore.study.study import Study, is_large

_TITLE = "report"


def opened_for_report(cache: Cache, file: StudyFile) -> Study:
    """The study. A small one's tables are read only if its report is not stored."""
    if is_large(file.info):  # Its first views are those of the pages.
        return Study(cache, file)
    file.check(thorough=True)
    return Study(cache, file, lazy=True)


def usual_report(study: Study) -> list[ReportRow]:
    """A row for each head. A study from `opened_for_report` stores them, if they are not yet."""
    if not study.scope or study.scope.results.holds(_TITLE):
        return _rows(study)
    with recording() as results:
        rows = _rows(study)
        asked = rows, study.census, study.metric(None, "auroc"), study.class_coverage()
    # The last three give the verdict. The steps on the way to them would take megabytes.
    kept = {key: result for key, result in results.items() if any(result is a for a in asked)}
    with suppress(CannotWrite):
        folder = study.cache.first_views(study.dataset)
        write_first_views(folder, [study.file.path], as_file(_TITLE, kept))
    return rows


@stored_result
def _rows(study: Study) -> list[ReportRow]:
    return [report_row(study, study.sets(head), DEFAULT_ALPHA) for head in study.calibrations]
