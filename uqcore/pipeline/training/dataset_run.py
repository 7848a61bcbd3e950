"""One source under several backbones: what is up to date, what needs --replace, and the rest."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace

from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.weights import Model, find_model
from uqcore.backbones.lookup import may_have_seen_data, notes_on
from uqcore.backbones.record import Backbone
from uqcore.data.source import Source
from uqcore.data.splits import has_held_out_split, limited, with_roles
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.pipeline.config import Settings
from uqcore.pipeline.embedding.cluster import embedder_for
from uqcore.pipeline.embedding.features import Features, embed_source
from uqcore.pipeline.training.fit import fit_study
from uqcore.pipeline.training.preparation import (
    announce,
    fingerprint,
    request,
    skipped_lines,
    with_hashes,
)
from uqcore.store.atomic import CannotWrite
from uqcore.store.cache import StudyFile, file_name
from uqcore.store.records import StoredStudy
from uqcore.store.study_file import DamagedStudy, UnreadableStudy, read_study

_REMEDY = "Add --replace to overwrite it, or choose another --name."


class DatasetRun:
    def __init__(
        self,
        source: Source,
        settings: Settings,
        unseen: bool = False,
        spellings: Mapping[str, str] | None = None,
    ) -> None:
        """`spellings` has what the user wrote for each backbone, such as a record's path."""
        file_name(source.name)
        self._unseen, self._spellings = unseen, spellings or {}
        self.settings = settings
        self._hashed = with_hashes(limited(source, settings.limit, settings.seed), settings)
        self.source = with_roles(self._hashed, settings.seed)
        self.request = request(self.source, settings)
        announce(self.source, settings)
        stored, _ = settings.cache.readable(source.name)
        # Imports take their roles from the others, and make no request of their own.
        self._outdated = [file for file in stored if file.info.request not in ("", self.request)]
        self._imports = [file for file in stored if not file.info.request]
        only_other_imports = stored and len(self._unlike_imports()) == len(stored)
        if (self._outdated or only_other_imports) and not settings.replace:
            raise UserError(
                f"'{source.name}' is already in the cache, with other cases or settings. {_REMEDY}"
            )

    def _unlike_imports(self) -> list[StudyFile]:
        own = fingerprint(self.source, self.settings) if self._imports else ""
        return [f for f in self._imports if f.path.exists() and f.info.fingerprint != own]

    def under_each(self, backbones: Sequence[Backbone]) -> list[StudyFile]:
        """A backbone that fails does not stop the others. Its error is raised at the end."""
        files, failures = [], {}
        for backbone in backbones:
            try:
                files.append(self.under(backbone))
            except CannotWrite:
                raise
            except UserError as error:
                failures[backbone.name] = str(error)
        earlier = [*self._outdated, *self._unlike_imports()]
        if left := [file.backbone for file in earlier if file.path.exists()]:
            self.settings.reporter.warn(
                f"The studies with {listing(left)} are of the earlier cases or settings, and are "
                "not compared with the new ones. Run them again too, or remove them."
            )
        if failures:
            raise UserError("\n".join(dict.fromkeys(failures.values())))
        return files

    def under(self, backbone: Backbone) -> StudyFile:
        settings, reporter = self.settings, self.settings.reporter
        notes, warnings = self._remarks_on(backbone)
        for note in notes:
            reporter.note(note)
        for warning in warnings:
            reporter.warn(warning.text())
        reporter.progress(f"Finding the weights of {backbone.name}")
        model = find_model(backbone)
        with study_lock(self.source.name, backbone.name, settings):
            return self._brought_up_to_date(model, notes, warnings)

    def _brought_up_to_date(
        self, model: Model, notes: list[str], warnings: list[Notice]
    ) -> StudyFile:
        settings, reporter, backbone = self.settings, self.settings.reporter, model.backbone
        stored = stored_study(self.source.name, backbone.name, settings)
        if stored and stored.info.request not in ("", self.request):  # Stored since we began.
            refuse_unless_replacing(stored, "other cases or settings", settings)
        mode = Mode.named(stored.info.mode) if stored else None
        if stored and mode:
            asked = model.file is not None and settings.precision not in ("auto", mode.name)
            if asked or stored.info.embedding_key != model.key:
                refuse_unless_replacing(stored, "other weights or precision", settings)
                stored = mode = None
        features = embed_source(self.source, embedder_for(model, settings), settings, mode)
        report_reading(features, settings)
        if features.unreadable:
            self._hashed = self._hashed.without(features.unreadable)
            self.source = with_roles(self._hashed, settings.seed)
        same = stored and stored.info.fingerprint == fingerprint(self.source, settings)
        if stored and same and stored.info.request == self.request and not settings.refit:
            reporter.note(f"{self.source.name} with {backbone.name} is up to date.")
            return stored
        if written := self._spellings.get(backbone.name):
            command = f"{settings.command} --backbone {shlex.quote(written)}"
            settings = replace(settings, command=command)
        source = replace(self.source, notes=(*self.source.notes, *notes)).warn(*warnings)
        return save(fit_study(source, features, settings, self.request), settings)

    def _remarks_on(self, backbone: Backbone) -> tuple[list[str], list[Notice]]:
        """Notes and warnings. A model that may have trained on the held-out cases is refused."""
        notes, warnings = list(notes_on(backbone)), []
        if may_have_seen_data(backbone):
            if self._unseen:
                notes.append(stated_unseen(backbone.name))
            elif not has_held_out_split(self.source):
                raise may_have_seen(backbone.name, self.source.name)
            elif (self.source.cases.query("role == 'tune'")["split"] == "train").any():
                warnings.append(tuned_on_training(backbone.name))
        if self.source.known_as and self.source.known_as in backbone.has_seen:
            summary = (
                f"{backbone.name} was pre-trained on {self.source.known_as}, which may include "
                "these test images. Its figures here may be better than on new images"
            )
            warnings.append(Notice("pre-trained-on-data", summary))
        return notes, warnings


def report_reading(features: Features, settings: Settings) -> None:
    """Names the images that could not be read, and those that were read with a remark."""
    for line in [*skipped_lines(features.unreadable), *(note.text() for note in features.notes)]:
        settings.reporter.warn(line)


def may_have_seen(model: str, dataset: str) -> UserError:
    return UserError(
        f"{model} may have trained on these very cases, and '{dataset}' has no split to say which "
        "were held out. Add a split column (train, val, test) or split folders, or give --unseen "
        "to state that it saw none of them."
    )


def stated_unseen(model: str) -> str:
    return f"The run stated (--unseen) that {model} never trained on these cases."


def tuned_on_training(model: str) -> Notice:
    return Notice(
        "tuned-on-training",
        f"The tuning cases are of the train split, which {model} may have learnt by heart. Its "
        "calibration may then be overconfident, and recommended without merit",
        "Coverage is unaffected. A val split mends this.",
    )


def study_lock(dataset: str, backbone: str, settings: Settings) -> AbstractContextManager[None]:
    """The lock that a run, an import or a validation holds while it makes that study."""
    waiting = f"Waiting for another run of {dataset} with {backbone} to finish."
    return settings.cache.lock(dataset, backbone, lambda: settings.reporter.note(waiting))


def whole_studies(dataset: str, settings: Settings) -> list[StudyFile]:
    """A data set's studies that open. One that does not, and may be whole, needs --replace."""
    files = []
    for file in settings.cache.files(dataset):
        try:
            file.check(thorough=True)
            files.append(file)
        except UnreadableStudy as error:
            _refuse_unless_lost(file, error, settings)
    return files


def _refuse_unless_lost(file: StudyFile, error: UnreadableStudy, settings: Settings) -> None:
    if not (isinstance(error, DamagedStudy) or settings.replace) and file.path.exists():
        raise UserError(f"{error} {_REMEDY}") from error


def stored_study(dataset: str, backbone: str, settings: Settings) -> StudyFile | None:
    """The stored study, if it is whole."""
    for file in settings.cache.files(dataset):
        if file.backbone == backbone:
            try:
                read_study(file.path)
                settings.cache.tidy(file)
                return file
            except DamagedStudy:
                settings.reporter.warn(f"The stored study with {backbone} is damaged: refitting.")
            except UnreadableStudy as error:
                _refuse_unless_lost(file, error, settings)
    return None


def refuse_unless_replacing(stored: StudyFile, difference: str, settings: Settings) -> None:
    if not settings.replace:
        raise UserError(
            f"'{stored.dataset}' already has a study '{stored.backbone}', with {difference}. "
            f"{_REMEDY}"
        )


def save(study: StoredStudy, settings: Settings) -> StudyFile:
    file = settings.cache.save(study)
    settings.reporter.note(f"Stored {file.dataset} with {file.backbone}.")
    return file
