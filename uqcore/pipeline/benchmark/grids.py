"""Which backbones a benchmark runs on which data sets."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uqcore.backbones.catalogue import BASELINE, DEFAULT_BACKBONE
from uqcore.data.datasets.catalogue import DATASETS
from uqcore.errors import UserError, unknown
from uqcore.study.benchmark.published import published

PAPER_GRIDS = ("uncertainty", "medmnist")
MEDMNIST_SETS = (
    *("path", "chest", "derma", "oct", "pneumonia", "retina"),
    *("breast", "blood", "tissue", "organa", "organc", "organs"),
)
_REFERENCES = (DEFAULT_BACKBONE, BASELINE)
"""In no paper, but they run anywhere and give the others a scale."""
_USUAL_FIGURES = ("accuracy", "auroc", "ece", "nll", "coverage", "set_size")
_TEXT_OPTIONS = (
    "name",
    "modality",
    "labels",
    "image_column",
    "label_column",
    "patient_column",
    "split_column",
)
_GRID_KEYS: dict[str, type] = {
    "name": str,
    "per_image": bool,
    **dict.fromkeys(("backbones", "calibrations", "figures", "methods", "dataset"), list),
}
_ROW_KEYS: dict[str, type] = {
    **dict.fromkeys(("source", *_TEXT_OPTIONS), str),
    **dict.fromkeys(("backbones", "order"), list),
}


@dataclass(frozen=True)
class GridRow:
    name: str
    source: str
    """A path, or the name of a published data set."""
    backbones: tuple[str, ...]
    options: dict[str, Any] = field(default_factory=dict)
    """Keywords of `uqcore.run`."""


@dataclass(frozen=True)
class Grid:
    name: str
    rows: tuple[GridRow, ...]
    calibrations: tuple[str, ...]
    figures: tuple[str, ...]
    methods: tuple[str, ...] = ("lac",)
    per_image: bool = True

    def dataset(self, row: GridRow) -> str:
        """Its name in the cache, apart from the user's own study of the same images."""
        return f"{self.name}/{row.name}"


def grid_named(spec: str) -> Grid:
    if spec.lower().endswith(".toml"):
        return _read_grid(Path(spec).expanduser())
    if spec == "uncertainty":
        used = published().groupby("dataset", sort=False)["backbone"].unique()
        return Grid(
            spec,
            tuple(
                GridRow(str(name), str(name), (*own, *_REFERENCES)) for name, own in used.items()
            ),
            ("none", "temperature", "label-smoothing", "weight-decay"),
            (*published()["metric"].unique(), "coverage", "set_size"),
            ("lac", "raps"),
        )
    if spec == "medmnist":
        backbones = ("biovfm", "biomedclip", "rad-dino", "dinov2-large", *_REFERENCES)
        rows = (GridRow(f"{name}mnist", f"{name}mnist", backbones) for name in MEDMNIST_SETS)
        return Grid(spec, tuple(rows), ("none",), ("mcc", "balanced_accuracy", "f1", "auroc"))
    raise unknown("benchmark", spec, [*PAPER_GRIDS, "a .toml file"])


def _read_grid(path: Path) -> Grid:
    try:
        fields = _checked(tomllib.loads(path.read_text("utf-8-sig")), _GRID_KEYS, path)
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise UserError(f"Cannot read {path}: {error}. See docs/benchmarks.md.") from error
    backbones = fields.get("backbones", [DEFAULT_BACKBONE])
    rows = tuple(
        _row(_checked(own, _ROW_KEYS, path), backbones, path) for own in fields.get("dataset", [])
    )
    if not rows or len({row.name for row in rows}) < len(rows):
        raise UserError(
            f"{path.name} needs a [[dataset]] for each data set, each with its own name."
        )
    return Grid(
        fields.get("name", path.stem),
        rows,
        tuple(fields.get("calibrations", ("none", "temperature", "weight-decay"))),
        tuple(fields.get("figures", _USUAL_FIGURES)),
        tuple(fields.get("methods", ("lac",))),
        fields.get("per_image", False),
    )


def _checked(fields: Any, kinds: dict[str, type], path: Path) -> dict[str, Any]:
    if not isinstance(fields, dict):
        raise UserError(f"In {path.name}, start each data set with a [[dataset]] line.")
    for key, value in fields.items():
        if key not in kinds:
            raise unknown(f"key in {path.name}", key, kinds)
        if not isinstance(value, kinds[key]) or value == []:
            wanted = {str: "text in quotes", list: "a list in brackets", bool: "true or false"}
            raise UserError(f"In {path.name}, `{key}` must be {wanted[kinds[key]]}.")
    texts = {key: list(map(str, own)) for key, own in fields.items() if kinds[key] is list}
    return fields | {key: own for key, own in texts.items() if key != "dataset"}


def _row(fields: dict[str, Any], backbones: list[str], path: Path) -> GridRow:
    def beside(name: str) -> str:
        return str((path.parent / Path(name).expanduser()).resolve())

    if "source" not in fields:
        raise UserError(f"A [[dataset]] in {path.name} has no `source`.")
    source = fields.pop("source")
    named = source in DATASETS and not Path(beside(source)).exists()
    chosen = [
        beside(own) if own.endswith(".toml") else own for own in fields.pop("backbones", backbones)
    ]
    name = fields.pop("name", Path(source).stem)
    labels = {"labels": beside(fields["labels"])} if "labels" in fields else {}
    return GridRow(name, source if named else beside(source), tuple(chosen), fields | labels)
