"""Asking a large study what its first pages will ask, and storing the answers."""

from collections.abc import Callable, Sequence

from uqcore.stats.arrays import Ints
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.store.cache import Cache, StudyFile
from uqcore.store.first_views import write_first_views
from uqcore.study.case_search import Cases, Filter, disagreements
from uqcore.study.comparison import SET_FIGURES, difference
from uqcore.study.confusion import confusion_counts, finding_counts
from uqcore.study.first_views.lookup import as_file, recording
from uqcore.study.study import FIRST_CASES, Study
from uqcore.study.study_choice import rivals_of

CLASSES_DRAWN = 40
"""The classes that get a reliability diagram of their own."""

Model = tuple[Study, str]
"""A study, and one of its calibrations."""


def prepare_first_views(cache: Cache, file: StudyFile) -> None:
    """Stores a study's first views, and its comparison with the best other backbone or head."""
    study, rivals = Study(cache, file, lazy=True), rivals_of(file, cache.readable()[0])
    store_first_views(study, Study(cache, rivals[0], lazy=True) if rivals else study)


def store_first_views(study: Study, rival: Study | None = None) -> None:
    """Stores what is not yet stored of a lazy study, and of its comparison with any `rival`.

    As its own rival, it is compared with its second-best head.
    """
    model = study, study.recommended
    _store([model], _ask_of_one)
    if rival and (head := _best_head_but(rival, study.recommended if rival is study else None)):
        _store([model, (rival, head)], _ask_of_two)


def _store(models: Sequence[Model], ask: Callable[..., None]) -> None:
    study, paths = models[0][0], [each.file.path for each, _ in models]
    title = " ".join(sorted(f"{each.file.path.stem}:{head}" for each, head in models))
    if study.scope and not study.scope.results.holds(title):
        with recording() as results:
            ask(*models)
        write_first_views(study.cache.first_views(study.dataset), paths, as_file(title, results))


def _best_head_but(study: Study, head: str | None) -> str | None:
    nll = {name: value for name, value in study.info.tune_nll.items() if name != head}
    return min(nll, key=nll.__getitem__, default=None)


def _ask_of_one(model: Model) -> None:
    """What Overview, Explore and Cases ask at first."""
    study, head = model
    sets, is_findings = study.sets(head), study.info.task.multi_label
    _ask_for_figures(model)
    for other in study.calibrations:  # Confidence is shown before and after calibration.
        if other in ("none", _best_head_but(study, "none")):
            _ask_for_metrics((study, other))
    for label in range(len(study.classes))[:CLASSES_DRAWN]:
        study.reliability(head, label)
    study.metric(None, "auroc")
    study.equal_count_ece(head)
    confusion_counts(sets)
    cases = Cases(sets, DEFAULT_ALPHA)
    (cases.flag_counts if is_findings else cases.crosstab)()
    for rows in (study.test_sample, cases.find(Filter())):
        _ask_for_cards(model, rows)


def _ask_of_two(*models: Model) -> None:
    """What Compare asks at first, with either as the reference."""
    sets = [study.sets(head) for study, head in models]
    for model, pair in zip(models, (sets, sets[::-1]), strict=True):
        _ask_for_figures(model)
        for figure in (*SET_FIGURES, "nll"):
            difference(pair[1], pair[0], figure, None)
        rows = disagreements(pair, DEFAULT_ALPHA)
        for each in models:
            _ask_for_cards(each, rows)


def _ask_for_figures(model: Model) -> None:
    study, head = model
    sets = study.sets(head)
    _ = study.census, sets.is_one_site, sets.calibration_units, sets.evidence()
    _ = sets.fixed, sets.figures, sets.headline
    _ask_for_metrics(model)
    if study.info.task.multi_label:
        finding_counts(sets)


def _ask_for_metrics(model: Model) -> None:
    study, head = model
    study.reliability(head)
    for name in (sets := study.sets(head)).metrics:
        sets.resampled_metric(name)


def _ask_for_cards(model: Model, rows: Ints) -> None:
    study, head = model
    for row in rows[:FIRST_CASES]:
        study.sets(head).of_case(row)
        case = study.case(study.number_of(row))
        for content in (case.hash, *case.first_members):
            study.thumbnail_place(content)
