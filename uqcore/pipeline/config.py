"""What a run is asked to do, beyond its source and backbones."""

from dataclasses import dataclass, field

from uqcore.backbones.embedding.precision import PRECISIONS
from uqcore.errors import UserError, unknown
from uqcore.pipeline.reporter import Reporter
from uqcore.store.cache import Cache


@dataclass(frozen=True)
class Settings:
    cache: Cache
    reporter: Reporter = field(default_factory=Reporter)
    per_image: bool = False
    limit: int | None = None
    seed: int = 0
    device: str = "auto"
    precision: str = "auto"
    replace: bool = False
    command: str = ""
    """The command line that repeats the run, less its backbones."""
    ray: str | None = None
    """The HOST:PORT of a Ray cluster to embed on."""
    refit: bool = False
    """Whether a study that is up to date is fitted again, from its cached embeddings."""
    prerequisites: tuple[str, ...] = ()
    """The commands that made the study which this run builds on."""

    def __post_init__(self) -> None:
        if self.precision not in PRECISIONS:
            raise unknown("precision", self.precision, PRECISIONS)
        if self.limit is not None and self.limit < 1:
            raise UserError("--limit must be 1 or more.")
        if not 0 <= self.seed < 2**63:
            raise UserError("--seed must be a whole number, zero or more.")
