"""Running one source under several backbones, and skipping the studies that are up to date."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import chain, repeat
from typing import NamedTuple

from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.weights import Model, find_model
from uqcore.backbones.record import Backbone
from uqcore.data.source import Source
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.bags import store_bags
from uqcore.pipeline.embedding.cluster import embedder_for
from uqcore.pipeline.embedding.crops import store_crops
from uqcore.pipeline.embedding.features import Features, embed_together
from uqcore.pipeline.embedding.one_pass import sharing_groups
from uqcore.pipeline.imports.feature_files import (
    store_feature_files,
    study_name,
    with_stored_slides,
)
from uqcore.pipeline.saving import (
    needs_replace_error,
    refuse_unless_replacing,
    save,
    stored_study,
    study_lock,
    with_first_views,
)
from uqcore.pipeline.training.fit import fit_study
from uqcore.pipeline.training.kept_head import kept_head
from uqcore.pipeline.training.near_duplicates import with_near_duplicates
from uqcore.pipeline.training.preparation import (
    cases_with_roles,
    fingerprint,
    report_cases,
    request_hash,
    sampled_files,
    skipped_lines,
    with_hashes,
)
from uqcore.pipeline.training.seen_cases import notes_and_warnings
from uqcore.stats.linear import Linear
from uqcore.store.atomic import CannotWrite
from uqcore.store.cache import StudyFile, file_name
from uqcore.store.study_file import read_study
from uqcore.study.familiarity import weaker_check_note


class _Run(NamedTuple):
    """One backbone's run of a data set, up to its embedding."""

    model: Model
    context: RunContext
    notes: list[str]
    warnings: list[Notice]
    kept_head: Linear | None
    stored: StudyFile | None = None
    mode: Mode | None = None

    @property
    def name(self) -> str:
        return self.model.backbone.name


class DatasetRun:
    """A source with its hashes and roles, ready to be run under its backbones."""

    def __init__(self, source: Source, context: RunContext) -> None:
        file_name(source.name)  # Refuses a name that the cache cannot hold.
        config = context.config
        self.context = context
        hashed = with_hashes(sampled_files(source, config), context)
        if source.tiled == "features":
            hashed, self._features_key = with_stored_slides(hashed, context)
        self._hashed = with_near_duplicates(hashed, context)
        self.source = self._cases_with_roles(self._hashed)
        self.request = request_hash(self.source, context)
        stored, _ = context.cache.readable(source.name)
        difference = self._reconcile_patients({file.info.request for file in stored})
        report_cases(self.source, context)
        # Imports take their roles from the others, and make no request of their own.
        self._outdated = [file for file in stored if file.info.request not in ("", self.request)]
        self._imports = [file for file in stored if not file.info.request]
        only_other_imports = stored and len(self._mismatched_imports()) == len(stored)
        if (self._outdated or only_other_imports) and not config.replace:
            cause = difference or "with other cases or settings"
            raise needs_replace_error(f"'{source.name}' is already in the cache, {cause}")

    def _cases_with_roles(self, hashed: Source) -> Source:
        return cases_with_roles(hashed, self.context.config)

    def _reconcile_patients(self, stored_requests: set[str]) -> str:
        """How the stored studies differ, if only in lacking the patients that were now found.

        Where no patient has two images, they were split rightly, and their cases are kept.
        """
        origin, cases = self._hashed.patients_from, self._hashed.cases
        if not origin or self.context.config.replace or stored_requests <= {"", self.request}:
            return ""
        if self.source.members:  # No release had bags without finding their patients.
            return ""
        hashed = replace(self._hashed, cases=cases.assign(patient=""))
        source = self._cases_with_roles(hashed)
        if (request := request_hash(source, self.context)) not in stored_requests:
            return ""
        if cases["patient"][cases["patient"] != ""].is_unique:
            self._hashed, self.source, self.request = hashed, source, request
            return ""
        return (
            f"with each image as a patient of its own. By {origin} some images share a patient, "
            "so its figures may look better than they are. It still opens, and --patient-column "
            "none keeps it as it is"
        )

    def _mismatched_imports(self) -> list[StudyFile]:
        """The stored imports that have other cases."""
        current = fingerprint(self.source, self.context) if self._imports else ""
        return [f for f in self._imports if f.path.exists() and f.info.fingerprint != current]

    def run_backbones(
        self, backbones: Sequence[Backbone | Model], spellings: Sequence[str] = ()
    ) -> list[StudyFile]:
        """A study for each backbone. One that fails does not stop the others, and raises last."""
        files: list[StudyFile] = []
        failures: dict[str, Notice] = {}

        def ready() -> Iterator[_Run]:
            for backbone, spelling in zip(backbones, chain(spellings, repeat("")), strict=False):
                with _kept_in(failures):
                    yield self._with_weights(backbone, spelling)

        one_at_a_time = bool(self.source.tiled or self.context.config.ray)
        for group in sharing_groups(ready(), lambda run: run.model, one_at_a_time):
            files += self._run_together(group, failures)
        earlier = [*self._outdated, *self._mismatched_imports()]
        if left := [file.backbone for file in earlier if file.path.exists()]:
            self.context.reporter.warn(
                f"The studies with {listing(left)} are of the earlier cases or settings, and are "
                "not compared with the new ones. Run them again too, or remove them."
            )
        if len(failures) > 1:
            raise UserError("\n".join(failures))
        if failures:
            raise UserError(*failures.values())
        return files

    def run_backbone(self, chosen: Backbone | Model, spelling: str = "") -> StudyFile:
        """The backbone's study, fitted unless it is up to date.

        `spelling` is what the user wrote, such as a record's path.
        """
        run = self._with_weights(chosen, spelling)
        with study_lock(self.source.name, run.name, run.context):
            run = self._with_stored(run)
            return self._fitted_on(self._embedded([run])[0], run)

    def _run_together(self, group: Sequence[_Run], failures: dict[str, Notice]) -> list[StudyFile]:
        """The studies of backbones that share a pass over the images."""
        runs, files, shared = [], [], []
        with ExitStack() as locks:
            # Every process takes them in one order, so that no two wait for each other.
            for run in sorted(group, key=lambda run: run.name):
                locks.enter_context(study_lock(self.source.name, run.name, run.context))
            for run in group:
                with _kept_in(failures):
                    runs.append(self._with_stored(run))
            if len(runs) > 1:
                with _kept_in({}):  # Then each goes on alone, and only the one at fault fails.
                    shared = self._embedded(runs)
            for position, run in enumerate(runs):
                with _kept_in(failures):
                    features = shared[position] if shared else self._embedded([run])[0]
                    files.append(self._fitted_on(features, run))
        return files

    def _with_weights(self, chosen: Backbone | Model, spelling: str) -> _Run:
        context = self.context
        backbone = chosen.backbone if isinstance(chosen, Model) else chosen
        notes, warnings = notes_and_warnings(backbone, self.source, context.config)
        if isinstance(chosen, Model):
            notes += chosen.notes
        else:
            context = context.with_options(backbone=spelling or backbone.name)
        context.report(notes, warnings)
        context.reporter.progress(f"Finding the weights of {backbone.name}")
        model = chosen if isinstance(chosen, Model) else find_model(backbone)
        head = kept_head(model, self.source)  # A wrong class should not wait for the embeddings.
        return _Run(model, context, notes, warnings, head)

    def _with_stored(self, run: _Run) -> _Run:
        """The run with the stored study that it may keep. One that it may not needs --replace."""
        model, context = run.model, run.context
        config, backbone = context.config, model.backbone
        stored = self._stored(backbone.name, context)
        mode = Mode.from_name(stored.info.mode) if stored else None
        if stored and mode:
            other_precision = model.is_network and config.precision not in ("auto", mode.name)
            if other_precision or stored.info.embedding_key != model.key:
                refuse_unless_replacing(stored, "other weights or precision", context)
                stored = mode = None
        if stored and stored.info.model and stored.info.model.head_classes != backbone.head_classes:
            refuse_unless_replacing(stored, "another order in --keep-head", context)
            stored = None
        return run._replace(stored=stored, mode=mode)

    def _embedded(self, runs: Sequence[_Run]) -> list[Features]:
        """Each run's features. Unreadable images leave the source."""
        context, files = self.context, self.source.members or self.source
        embedders = [embedder_for(run.model, context) for run in runs]
        made = embed_together(files, embedders, context, [run.mode for run in runs])
        report_reading(made[0], context)
        if unreadable := made[0].unreadable:
            self._hashed = self._hashed.without(unreadable)
            self.source = self._cases_with_roles(self._hashed)
        return made

    def _fitted_on(self, features: Features, run: _Run) -> StudyFile:
        features = replace(features, kept_head=run.kept_head)
        return self._fitted(features, run.stored, run.notes, run.warnings, run.context)

    def run_features(self) -> StudyFile:
        """The study of a source of feature files, fitted unless it is up to date."""
        context, name, key = (
            self.context,
            study_name(self._hashed, self.context),
            self._features_key,
        )
        with study_lock(self.source.name, name, context):
            stored = self._stored(name, context)
            if stored and stored.info.embedding_key != key:
                refuse_unless_replacing(stored, "other features", context)
                stored = None
            features = store_feature_files(self._hashed, name, key, context)
            return self._fitted(features, stored, [], [], context)

    def _stored(self, backbone: str, context: RunContext) -> StudyFile | None:
        stored = stored_study(self.source.name, backbone, context)
        if stored and stored.info.request not in ("", self.request):  # Stored since we began.
            refuse_unless_replacing(stored, "other cases or settings", context)
        return stored

    def _fitted(
        self,
        features: Features,
        stored: StudyFile | None,
        notes: list[str],
        warnings: list[Notice],
        context: RunContext,
    ) -> StudyFile:
        """`stored` if it is up to date, and else a new study of these features."""
        config, reporter = context.config, context.reporter
        store_bags(self.source, features, context)
        same_cases = stored and stored.info.fingerprint == fingerprint(self.source, context)
        if stored and same_cases and stored.info.request == self.request and not config.refit:
            reporter.note(f"{self.source.name} with {features.backbone} is up to date.")
            if note := weaker_check_note(read_study(stored.path)):
                reporter.note(note)
            return with_first_views(stored, context)
        source = replace(self.source, notes=(*self.source.notes, *notes)).warn(*warnings)
        study = fit_study(source, features, context, self.request)
        store_crops(study, self._hashed.pixels, context)
        return save(study, context)


@contextmanager
def _kept_in(failures: dict[str, Notice]) -> Iterator[None]:
    """Keeps a backbone's error for later. A cache that cannot be written would fail them all."""
    try:
        yield
    except CannotWrite:
        raise
    except UserError as error:
        failures[str(error)] = error.notice


def report_reading(features: Features, context: RunContext) -> None:
    """Names the images that could not be read, and those that were read with a remark."""
    context.report(warnings=[*skipped_lines(features.unreadable), *features.notes])
