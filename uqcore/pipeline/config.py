"""Every option of `run` and `validate`. A field here is a Python keyword and a flag."""

import shlex
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress

# ruff: noqa: RUF009 - `option` returns a dataclass field.
from dataclasses import KW_ONLY, MISSING, dataclass, fields, replace
from pathlib import Path

from uqcore.backbones.catalogue import DEFAULT_BACKBONE
from uqcore.backbones.embedding.precision import PRECISIONS
from uqcore.backbones.record import Module, Preprocessing, Transform
from uqcore.data.limits import check_mpp
from uqcore.data.modalities import MODALITIES
from uqcore.data.read_options import ReadOptions
from uqcore.data.splits import MAX_FOLDS, MIN_FOLDS
from uqcore.data.tables.columns import ColumnFlags
from uqcore.errors import UserError, unknown
from uqcore.pipeline.options import FilePath, Options, option
from uqcore.pipeline.reporter import Reporter
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.stats.pooling import POOLINGS
from uqcore.store.cache import CACHE_HELP
from uqcore.store.records import StudyInfo

_COLUMN = "Of the labels table. Default: found by its name."
_TEST_ON = "Hold out one site of the table, or each in turn."


@dataclass(frozen=True, kw_only=True)
class SourceOptions(Options):
    """What `run` and `validate` both take."""

    labels: FilePath | None = option(None, "A labels table.", "FILE")
    image_column: str | None = option(None, _COLUMN, "COLUMN")
    label_column: str | None = option(None, _COLUMN, "COLUMN")
    patient_column: str | None = option(None, _COLUMN, "COLUMN")
    split_column: str | None = option(None, _COLUMN, "COLUMN")
    findings: bool = option(False, "An image may have several findings, or none.")
    uncertain: str | None = option(
        None, "What a mark such as -1 means: ignore, present or absent.", "POLICY"
    )
    patient_pattern: str | None = option(
        None, "Finds the patient's id in a path, as in 'person(\\d+)_'.", "REGEX"
    )
    masks: str | None = option(
        None, "The folder or the word in file names that marks masks, or none.", "NAME"
    )
    where: str | Sequence[str] = option(
        (), "Keep the rows with COLUMN=A,B or COLUMN!=A,B. Repeatable.", "COLUMN=VALUE"
    )
    rename: Mapping[str, str] | None = option(
        None, "Rename a class, or merge several. Repeatable.", "OLD=NEW", example="0=Healthy"
    )
    outputs: str | None = option(None, "The table holds a model's logits or probabilities.", "KIND")
    output_column: str | Sequence[str] = option(
        (), "The columns that hold the outputs, among other numbers.", "C[,C...]", commas=True
    )
    mpp: float | None = option(None, "The µm per pixel of slides that state none.", "M")
    limit: int | None = option(None, "Use a seeded sample of N images, or N whole bags.", "N")
    device: str = option(
        "auto", "auto, cpu, mps, cuda, or several, as in cuda:0,cuda:1.", recorded=False
    )
    replace: bool = option(False, "Overwrite studies with other settings.", recorded=False)
    cache: FilePath | None = option(None, CACHE_HELP, "DIR", recorded=False)
    progress: bool | Reporter = True
    preprocess: Preprocessing | Transform | None = None
    """For a module as the backbone: how an image becomes its input."""
    confined: bool = False
    """Whether nothing outside the source's folder may be read, as for a dashboard's visitor."""

    def __post_init__(self) -> None:
        super().__post_init__()
        for keyword in ("where", "output_column"):
            if isinstance(one := getattr(self, keyword), str):
                object.__setattr__(self, keyword, (one,))
        if self.limit is not None and self.limit < 1:
            raise UserError("--limit must be 1 or more.")
        if self.mpp is not None:
            check_mpp(self.mpp)

    @property
    def read_options(self) -> ReadOptions:
        """The part that the readers need."""
        columns = self.image_column, self.label_column, self.patient_column, self.split_column
        return ReadOptions(
            Path(self.labels) if self.labels else None,
            ColumnFlags(*columns),
            findings=self.findings,
            uncertain=self.uncertain,
            patient_pattern=self.patient_pattern,
            masks=self.masks,
            where=tuple(self.where),
            rename=dict(self.rename or {}),
            output_columns=tuple(self.output_column),
            confined=self.confined,
            mpp=self.mpp,
        )


@dataclass(frozen=True)
class RunConfig(SourceOptions):
    """The options of one run. Each study stores those that bear on its results."""

    verb = "run"

    source: FilePath = option(
        MISSING,
        "A folder of images, slides or .h5 features, a labels table, a .parquet or .npz file, a "
        "name in `uqcore datasets`, or a table of features or outputs.",
    )
    _: KW_ONLY
    name: str | None = option(None, "The data set's name. Default: the source's.")
    modality: str | None = option(None, f"{', '.join(MODALITIES)} or any word.")
    order: Sequence[str] = option(
        (), "The classes, from the lowest grade to the highest.", "A,B,C", commas=True
    )
    per_image: bool = option(False, "Count images as independent, not patients.")
    group_duplicates: bool = option(
        False, "Keep near-duplicates, such as a picture saved twice, in one role or fold."
    )
    backbone: str | Sequence[str] | Module = option(
        (),
        "A name in `uqcore backbones`, timm:NAME or a .toml record. Repeatable. "
        f"Default: {DEFAULT_BACKBONE}. For an imported table, any name for its study.",
    )
    weights: FilePath | None = option(None, "Your own checkpoint, for one backbone.", "FILE")
    keep_head: Sequence[str] = option(
        (), "Keep your model's classifier: its classes, in output order.", "A,B,C", commas=True
    )
    features: bool | None = option(
        None,
        "Whether a table holds features or labels images. Default: by its columns.",
        opposite="--images",
    )
    unseen: bool = option(False, "State that your model never trained on these cases.")
    test_on: str | None = option(None, _TEST_ON, "COLUMN[=VALUE]", recorded=False)
    folds: int | None = option(
        None, "Cross-validate in K folds, so that every patient is tested and calibrates.", "K"
    )
    answer_per: str | None = option(
        None, "One answer for all the images that share this column's value.", "COLUMN"
    )
    pooling: str | None = option(
        None, "How a case's images or tiles become one: mean (the default), max or attention."
    )
    seed: int = option(0, "Decides the splits, the resamples and the draws of RAPS.")
    precision: str = option(
        "auto", f"One of {', '.join(PRECISIONS)}. int8 is less exact, and for the CPU."
    )
    ray: str | None = option(None, "Embed on this Ray cluster.", "HOST:PORT", recorded=False)
    refit: bool = option(
        False, "Fit again, from the cached embeddings, even if up to date.", recorded=False
    )
    dry_run: bool = option(
        False, "Only show what was understood. Reads no image, and stores nothing.", recorded=False
    )

    def __post_init__(self) -> None:
        if isinstance(self.keep_head, bool | Set | Mapping):
            raise UserError(
                "`keep_head` is a list of the classes in the order of the model's outputs, such "
                "as the `classes` of the ImageFolder that it was trained on."
            )
        super().__post_init__()
        if not self.has_module:
            object.__setattr__(self, "backbone", self.backbones)
        if self.has_module and self.ray is not None:
            raise UserError("A module cannot go to a cluster. Give its checkpoint, or drop ray=.")
        if self.keep_head and self.test_on is not None:
            raise UserError("--test-on fits the heads again, so it cannot go with --keep-head.")
        if self.folds is not None and not MIN_FOLDS <= self.folds <= MAX_FOLDS:
            raise UserError(
                f"--folds is from {MIN_FOLDS} to {MAX_FOLDS}, and cannot be {self.folds}. Five "
                "suit most studies. Leave it out for a single split."
            )
        if self.pooling not in (None, *POOLINGS):
            raise unknown("pooling", str(self.pooling), POOLINGS)
        if self.keep_head and self.pooling not in (None, POOLINGS[0]):
            raise UserError(
                f"A kept classifier never saw embeddings pooled by {self.pooling}. Drop --pooling "
                "to average its scores over each case, or drop --keep-head to fit a head."
            )
        if self.precision not in PRECISIONS:
            raise unknown("precision", self.precision, PRECISIONS)
        if not 0 <= self.seed < 2**63:
            raise UserError("--seed must be a whole number, zero or more.")

    @property
    def has_module(self) -> bool:
        return isinstance(self.backbone, Module)

    @property
    def imports(self) -> bool:
        """Whether an option states that the source is a table of features or outputs."""
        return bool(self.features or self.outputs or self.output_column)

    @property
    def backbones(self) -> tuple[str, ...]:
        """Each backbone once, as the user wrote it. Empty for the default, or for a module."""
        names = () if isinstance(self.backbone, Module) else self.backbone
        return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))

    @property
    def read_options(self) -> ReadOptions:
        return replace(super().read_options, order=tuple(self.order))


@dataclass(frozen=True)
class ValidateConfig(SourceOptions):
    """The options of one validation."""

    verb = "validate"

    name: str = option(MISSING, "A data set in `uqcore list`.", "NAME")
    source: FilePath | None = option(
        None, "The new site's images, in any form that `uqcore run` reads, or a table of outputs."
    )
    _: KW_ONLY
    backbone: str | Module | None = option(None, "Default: the recommended one.")
    test_on: str | None = option(None, _TEST_ON, "COLUMN[=VALUE]")
    local: int | None = option(
        None, "Recalibrate on N local patients. Default: half, at most 100.", "N"
    )
    save_as: str | None = option(None, "Store a study calibrated on those patients.", "NAME")
    site: str | None = option(None, "The site's name. Default: the source's.")
    map: Mapping[str, str] | None = option(
        None,
        "Pair a class of the site with one of the study, with several to merge (A,B), or with "
        "none to leave it out. Repeatable.",
        "THEIRS=OURS",
        example="0=Healthy",
    )
    answer_per: str | None = option(
        None, "The site's column that says what a case is. Default: the study's.", "COLUMN"
    )
    unlabelled: bool = option(False, "Ignore any labels, and report only the shift.")
    other_patients: bool = option(False, "State that equal patient ids are other people.")
    # These choose what is reported. Their flags are those of `uqcore report`.
    calibration: str | None = None
    method: str = "lac"
    alpha: float = DEFAULT_ALPHA
    per_class: bool = False
    must_not_miss: Mapping[str, float] | None = None
    calibrate_by: str | None = None
    confidence: float | None = None
    positive: str | Sequence[str] | None = None
    sensitivity: float | None = None
    specificity: float | None = None

    def site_config(self) -> RunConfig:
        """The options of the run that reads the new site."""
        shared = {spec.name: getattr(self, spec.name) for spec in fields(SourceOptions)}
        module = self.backbone if isinstance(self.backbone, Module) else ()
        return RunConfig(self.source or "", backbone=module, **shared)


def config_of(info: StudyInfo) -> RunConfig | None:
    """The run that makes this study again, or None if `uqcore run` cannot."""
    keywords = stored_keywords(info)
    if keywords.get("source") and not info.borrows_heads:
        with suppress(UserError):
            return RunConfig.from_keywords({**keywords, "name": info.dataset})
    return None


def stored_keywords(info: StudyInfo) -> Mapping[str, object]:
    """The options that a study was made with, as far as they are known."""
    with suppress(ValueError, IndexError):
        return _keywords_in_command(info) if info.config is None else info.config
    return {}


def _keywords_in_command(info: StudyInfo) -> Mapping[str, object]:
    """The options of a study of the first release, which stored only its command line."""
    _, verb, *words = shlex.split(info.command)
    keywords: dict[str, object] = {"source": words.pop(0)} if verb == "run" else {}
    while words:
        keyword = words.pop(0).removeprefix("--").replace("-", "_")
        if keyword in ("features", "images"):
            keywords["features"] = keyword == "features"
        elif keyword in ("per_image", "unseen"):
            keywords[keyword] = True
        else:
            keywords[keyword] = (int if keyword in ("limit", "seed") else str)(words.pop(0))
    if verb == "demo" and "data" not in keywords:
        keywords["source"] = info.known_as
    if "order" in keywords:  # The command joins the classes with commas, which a name may hold.
        keywords["order"] = info.classes
    return keywords
