"""What every step of a run is handed: its cache, its reporter and its options."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from uqcore.notices import Notice
from uqcore.pipeline.config import RunConfig
from uqcore.pipeline.on_device import on_device
from uqcore.pipeline.reporter import Reporter, Terminal
from uqcore.stats.backend import Backend
from uqcore.store.cache import Cache
from uqcore.store.records import StudyInfo

T = TypeVar("T")


@dataclass(frozen=True)
class RunContext:
    """A run under way. Its config has no source if the cases come from memory."""

    cache: Cache
    reporter: Reporter = field(default_factory=Reporter)
    config: RunConfig = field(default_factory=lambda: RunConfig(""))
    command: str = ""
    """The command to record in place of the config's, such as that of `demo` or `validate`."""
    prerequisites: tuple[str, ...] = ()
    """The commands that made the study which this run builds on."""

    @classmethod
    def of(cls, config: RunConfig) -> Self:
        """A context with the cache and the progress reporter that the config asks for."""
        reporter = config.progress
        if isinstance(reporter, bool):
            reporter = Terminal() if reporter else Reporter()
        return cls(Cache.at(config.cache), reporter, config)

    @property
    def recorded_command(self) -> str:
        """The command that repeats this run. Empty if no command can."""
        if self.config.has_module:
            return ""
        return self.command or (self.config.command() if self.config.source else "")

    def report(self, notes: Iterable[str] = (), warnings: Iterable[Notice | str] = ()) -> None:
        """Passes notes, and then warnings, to the reporter."""
        for note in notes:
            self.reporter.note(note)
        for warning in warnings:
            self.reporter.warn(Notice.of(warning).text())

    def on_device(self, work: Callable[[Backend], T], step: str, cases: int) -> T:
        """The result of a heavy step over so many cases, on the run's device."""
        return on_device(work, self.config.device, step, self.reporter, cases)

    def with_settings_of(self, info: StudyInfo) -> Self:
        """A copy with a stored study's seed, units and pooling, after its commands."""
        context = self.with_options(
            seed=info.seed,
            per_image=info.per_image,
            group_duplicates=info.groups_duplicates,
            pooling=info.pooling or None,
        )
        return replace(context, prerequisites=info.commands)

    def with_options(self, **options: Any) -> Self:
        """A copy with these fields of its config changed."""
        return replace(self, config=replace(self.config, **options))
