"""Resolving backbone names: catalogue names, `timm:<name>` and TOML records."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from uqcore.backbones.catalogue import BACKBONES, DEFAULT_BACKBONE
from uqcore.backbones.loading.toml_record import read_record
from uqcore.backbones.loading.weights import Model, hash_of
from uqcore.backbones.record import PIXELS, Backbone, Module, Preprocessing, Transform
from uqcore.errors import UserError, listing, unknown


def choose_backbones(
    backbone: Sequence[str] | Module,
    weights: str | os.PathLike[str] | None = None,
    preprocess: Preprocessing | Transform | None = None,
    keep_head: Sequence[str] = (),
) -> Sequence[Backbone | Model]:
    """The backbones that a run's options name. A module comes as a `Model`, with its weights."""
    if isinstance(backbone, Module):
        if weights is not None:
            raise UserError("A module has its weights. Load the file into it, and drop weights=.")
        from uqcore.backbones.loading.user_module import module_model

        return [module_model(backbone, preprocess, tuple(keep_head))]
    if preprocess is not None:
        raise UserError(
            "preprocess= is for a torch.nn.Module as the backbone. To change the preprocessing "
            "of a named one, give it a TOML record."
        )
    records = backbones_named(backbone, weights)
    if not keep_head:
        return records
    if len(records) > 1 or not (weights or (backbone and backbone[0].lower().endswith(".toml"))):
        raise UserError(
            "--keep-head is for one classifier of your own: give its checkpoint with --weights, "
            "its TOML record, or in Python the module."
        )
    return [records[0].keeping_head(tuple(keep_head))]


def backbones_named(
    names: Sequence[str], weights: str | os.PathLike[str] | None = None
) -> list[Backbone]:
    """The records for these names. Paths are made absolute, to work from any folder."""
    names = list(dict.fromkeys(names))
    file = None if weights is None else Path(weights).expanduser().absolute()
    if file and len(names) != 1:
        raise UserError(
            "--weights needs exactly one --backbone, the model that the file is for, such as "
            "timm:resnet18. To run several of your own, give each a TOML record."
        )
    if file and not file.is_file():
        raise UserError(f"There is no file at {file}. Give --weights the checkpoint's own path.")
    chosen: dict[str, Backbone] = {}
    for name in names or [DEFAULT_BACKBONE]:
        if name.lower().endswith(".toml"):
            backbone = read_record(Path(name).expanduser().absolute(), file, _backbone_named)
        else:
            backbone = _with_weights(_backbone_named(name), file) if file else _backbone_named(name)
        if chosen.setdefault(backbone.name, backbone) != backbone:
            raise UserError(f"Two records are called '{backbone.name}'. Give each its own `name`.")
    return list(chosen.values())


def may_have_seen_data(backbone: Backbone) -> bool:
    """Whether it may have trained on a run's images: it has no record, or knows their classes."""
    return backbone.undocumented or bool(backbone.head_classes)


def notes_on(backbone: Backbone) -> tuple[str, ...]:
    """What the user must be told about a model of their own."""
    notes = []
    if backbone.head_classes:
        notes.append(
            f"{backbone.name} keeps its own classifier, whose outputs were stated to be, in "
            f"order: {listing(backbone.head_classes)}."
        )
    elif backbone.weights and backbone.name not in BACKBONES:
        notes.append(
            f"A probe replaces the checkpoint's own classifier: {backbone.name} only gives the "
            "features. To measure that classifier itself, give --keep-head its classes."
        )
    if backbone.weights and backbone.undocumented:
        notes.append(
            f"Images are prepared as for the base model, at {backbone.preprocessing.crop} px. If "
            f"{backbone.name} was trained on another size or normalisation, give it a TOML record."
        )
    return tuple(notes)


def _backbone_named(name: str) -> Backbone:
    if name.startswith("timm:"):
        from uqcore.backbones.loading.timm_models import timm_backbone

        return timm_backbone(name.removeprefix("timm:"))
    if name not in BACKBONES:
        raise unknown("backbone", name, [*BACKBONES, "timm:<name>", "a .toml record"])
    return BACKBONES[name]


def _with_weights(base: Backbone, file: Path) -> Backbone:
    if base.architecture == PIXELS:
        raise UserError(f"{base.name} has no weights. Leave --weights out.")
    if _is_official_release(base, file):
        return replace(base, weights=str(file))
    return replace(
        base,
        # Two training runs often both end in best.pth.
        name=f"{base.name}+{file.stem[:24]}-{hash_of(file)[:6]}",
        title=f"{base.title} with the weights in {file.name}",
        weights=str(file),
        hub="",
        pretraining="unknown",
        trained_on="unknown",
        access="your file",
        ran_on_real_weights=False,
        undocumented=True,
    )


def _is_official_release(base: Backbone, file: Path) -> bool:
    """Whether it is the release of a model that users fetch by hand, and not a fine-tune."""
    if base.name not in BACKBONES or (base.hub and not (base.gated and file.name == base.file)):
        return False
    from uqcore.backbones.loading.network import holds_classifier

    return not holds_classifier(file)
