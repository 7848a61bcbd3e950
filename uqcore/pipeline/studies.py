"""One source under several backbones: what is up to date, what needs --replace, and the rest."""

from collections.abc import Sequence

from uqcore.backbones.record import Backbone
from uqcore.backbones.shortcuts import Mode
from uqcore.backbones.weights import find_model
from uqcore.data.source import Source
from uqcore.data.splits import limited, with_roles
from uqcore.errors import UserError, listing
from uqcore.pipeline.embed import Embedder
from uqcore.pipeline.features import embed_source
from uqcore.pipeline.fit import fit_study
from uqcore.pipeline.prepare import announce, fingerprint, request, skipped_lines, with_hashes
from uqcore.pipeline.settings import Settings
from uqcore.store.atomic import CannotWrite
from uqcore.store.cache import StudyFile, file_name
from uqcore.store.records import StoredStudy
from uqcore.store.study_file import NewerStudy, UnreadableStudy, read_study

_REMEDY = "Add --replace to overwrite it, or choose another --name."


class DatasetRun:
    def __init__(self, source: Source, settings: Settings) -> None:
        file_name(source.name)
        self.settings = settings
        self._hashed = with_hashes(limited(source, settings.limit, settings.seed), settings)
        self.source = with_roles(self._hashed, settings.seed)
        self.request = request(self.source, settings)
        announce(self.source, settings)
        stored, _ = settings.cache.readable(source.name)
        # Imports take their roles from the others, and make no request of their own.
        self._outdated = [file for file in stored if file.about.request not in ("", self.request)]
        if self._outdated and not settings.replace:
            raise UserError(
                f"'{source.name}' is already in the cache, with other cases or settings. {_REMEDY}"
            )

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
        if left := [file.backbone for file in self._outdated if file.path.exists()]:
            self.settings.reporter.warn(
                f"The studies with {listing(left)} are of the earlier cases or settings, and are "
                "not compared with the new ones. Run them again too, or remove them."
            )
        if failures:
            raise UserError("\n".join(dict.fromkeys(failures.values())))
        return files

    def under(self, backbone: Backbone) -> StudyFile:
        settings, reporter = self.settings, self.settings.reporter
        reporter.progress(f"Finding the weights of {backbone.name}")
        model = find_model(backbone)
        stored = stored_study(self.source.name, backbone.name, settings)
        mode = Mode.named(stored.about.mode) if stored else None
        if stored and mode:
            asked = model.file is not None and settings.precision not in ("auto", mode.name)
            if asked or stored.about.embedding_key != model.key:
                refuse_unless_replacing(stored, "other weights or precision", settings)
                stored = mode = None
        features = embed_source(self.source, Embedder(model, settings.device), settings, mode)
        for line in [*skipped_lines(features.unreadable), *features.notes]:
            reporter.warn(line)
        if features.unreadable:
            self._hashed = self._hashed.without(features.unreadable)
            self.source = with_roles(self._hashed, settings.seed)
        same = stored and stored.about.fingerprint == fingerprint(self.source, settings)
        if stored and same and stored.about.request == self.request:
            reporter.note(f"{self.source.name} with {backbone.name} is up to date.")
            return stored
        return save(fit_study(self.source, features, settings, self.request), settings)


def stored_study(dataset: str, backbone: str, settings: Settings) -> StudyFile | None:
    """The stored study, if it is whole."""
    for file in settings.cache.files(dataset):
        if file.backbone == backbone:
            try:
                read_study(file.path)
                return file
            except NewerStudy as error:
                if not settings.replace:
                    raise UserError(f"{error} {_REMEDY}") from error
            except UnreadableStudy:
                settings.reporter.warn(f"The stored study with {backbone} is damaged: refitting.")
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
