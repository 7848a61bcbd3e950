"""`uqcore backbones`."""

from typing import Annotated

import typer

from uqcore.backbones.catalogue import BACKBONES, made_for
from uqcore.backbones.lookup import backbones_named
from uqcore.backbones.record import BIOMEDICAL, GENERAL, Backbone
from uqcore.cli import options
from uqcore.cli.text.output import print_table, printable
from uqcore.data.modalities import modality_named
from uqcore.errors import listing
from uqcore.present.sections.backbone_facts import how_to_get
from uqcore.store.cache import Cache


def backbones(
    name: Annotated[
        str | None, typer.Argument(help="Show all about one: a name, timm:<name> or FILE.toml.")
    ] = None,
    modality: Annotated[
        str | None, typer.Option(help="List those that suit this kind of image, its own first.")
    ] = None,
    cache: options.CacheFolder = None,
) -> None:
    if name:
        _print_facts(*backbones_named([name]))
        return
    records = list(BACKBONES.values())
    if modality:
        modality = modality_named(modality)
        records = made_for(modality) + [r for r in records if r.domain in (GENERAL, "none")]
        records = list({record.name: record for record in records}.values())
    used = [file.backbone for file in Cache.at(cache).files()]
    rows = [_summary(record) | {"studies": used.count(record.name)} for record in records]
    print_table(list(rows[0]), [list(row.values()) for row in rows])
    if modality:
        typer.echo(f"\n{printable(_suggestion(modality))}")
    typer.echo("\n`uqcore backbones NAME` adds its training data, input and access.", err=True)


def _summary(record: Backbone) -> dict[str, object]:
    return {
        "name": record.name,
        "domain": record.domain,
        "parameters": _size(record),
        "pre-training": record.pretraining,
        "licence": record.licence,
        "access": record.access.partition(":")[0],
        "checked on": "real weights" if record.ran_on_real_weights else "random weights",
    }


def _suggestion(modality: str) -> str:
    specialists = [record.name for record in BACKBONES.values() if record.domain == modality]
    if specialists:
        return f"Made for {modality}: {listing(specialists)}."
    broad = listing(record.name for record in made_for(BIOMEDICAL))
    return f"None is made for {modality}. Made for biomedical images of any kind: {broad}."


def _size(record: Backbone) -> str:
    return "?" if record.million_parameters is None else f"{record.million_parameters:g} M"


def _print_facts(record: Backbone) -> None:
    recipe = record.preprocessing
    sides = "both sides" if recipe.squash else "short side"
    poolings = {"mean": "mean of the patches", "cls+mean": "class token and mean of the patches"}
    mean_first = record.arguments.get("global_pool") == "avg"
    default_pooling = "mean of the patches, then a norm" if mean_first else "the architecture's own"
    facts = {
        "model": record.title,
        "architecture": record.architecture,
        "parameters": _size(record),
        "domain": record.domain,
        "pre-training": record.pretraining,
        "trained on": record.trained_on,
        "has seen": ", ".join(record.has_seen) or "no named data set that we know of",
        "input": f"{sides} to {recipe.resize} ({recipe.interpolation}), crop {recipe.crop}"
        + (", greyscale" if recipe.grey else ""),
        "normalised": f"mean {recipe.mean}, std {recipe.std}",
        "pooling": poolings.get(record.pooling, default_pooling),
        "licence": record.licence,
        "weights": record.weights or (f"{record.hub}, {record.file}" if record.hub else "-"),
        "access": how_to_get(record) or record.access,
        "run on real weights": "yes" if record.ran_on_real_weights else "not by uqcore's tests",
    }
    print_table(["name", record.name], facts.items())
