"""Storing a study, and deciding whether it may take the place of a stored one."""

from contextlib import AbstractContextManager

from uqcore.errors import UserError
from uqcore.notices import Notice
from uqcore.pipeline.context import RunContext
from uqcore.store.cache import StudyFile
from uqcore.store.records import StoredStudy
from uqcore.store.study_file import DamagedStudy, UnreadableStudy, read_study
from uqcore.study.first_views.storing import prepare_first_views
from uqcore.study.study import is_large


def needs_replace_error(cause: str) -> UserError:
    remedy = "Add --replace to overwrite it, or choose another --name."
    return UserError(Notice("needs-replace", cause.removesuffix("."), remedy, option="replace"))


def study_lock(dataset: str, backbone: str, context: RunContext) -> AbstractContextManager[None]:
    """The lock that a run, an import or a validation holds while it makes that study."""
    waiting = f"Waiting for another run of {dataset} with {backbone} to finish."
    return context.cache.lock(dataset, backbone, lambda: context.reporter.note(waiting))


def readable_studies(dataset: str, context: RunContext) -> list[StudyFile]:
    """A data set's studies that open. One that does not, and may be intact, needs --replace."""
    files = []
    for file in context.cache.files(dataset):
        try:
            file.check(thorough=True)
            files.append(file)
        except UnreadableStudy as error:
            _refuse_unless_damaged(file, error, context)
    return files


def _refuse_unless_damaged(file: StudyFile, error: UnreadableStudy, context: RunContext) -> None:
    if not (isinstance(error, DamagedStudy) or context.config.replace) and file.path.exists():
        raise needs_replace_error(str(error)) from error


def stored_study(dataset: str, backbone: str, context: RunContext) -> StudyFile | None:
    """The stored study, if it is undamaged."""
    for file in context.cache.files(dataset):
        if file.backbone == backbone:
            try:
                read_study(file.path)
                context.cache.remove_stale_files(file)
                return file
            except DamagedStudy:
                context.reporter.warn(f"The stored study with {backbone} is damaged: refitting.")
            except UnreadableStudy as error:
                _refuse_unless_damaged(file, error, context)
    return None


def refuse_unless_replacing(stored: StudyFile, difference: str, context: RunContext) -> None:
    if not context.config.replace:
        raise needs_replace_error(
            f"'{stored.dataset}' already has a study '{stored.backbone}', with {difference}"
        )


def save(study: StoredStudy, context: RunContext) -> StudyFile:
    file = context.cache.save(study)
    context.reporter.note(f"Stored {file.dataset} with {file.backbone}.")
    return with_first_views(file, context)


def with_first_views(file: StudyFile, context: RunContext) -> StudyFile:
    """Stores any first views that a large study lacks. It is whole without them."""
    if is_large(file.info):
        context.reporter.progress(f"Preparing the first pages of {file.dataset}")
        try:
            prepare_first_views(context.cache, file)
        except (UserError, MemoryError) as error:
            context.reporter.note(f"The first visit to {file.dataset} will be slower. {error}")
    return file
