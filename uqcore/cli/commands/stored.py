"""`uqcore list` and `uqcore remove`."""

from typing import Annotated

import typer
from typer import Option

from uqcore.cli import options
from uqcore.cli.text.output import note, print_json, print_table, printable, warn
from uqcore.errors import listing
from uqcore.store.cache import Cache
from uqcore.store.records import StudyInfo


def list_studies(as_json: options.AsJson = False, cache: options.CacheFolder = None) -> None:
    store = Cache.at(cache)
    with store.reading():
        files, errors = store.readable(thorough=True)
    for error in errors:
        warn(error)
    rows = [_summary(file.info) for file in files]
    if as_json:
        print_json(rows)
    elif rows:
        print_table(list(rows[0]), [list(map(_cell, row.values())) for row in rows])
    elif not errors:
        note(f"The cache {store.root} has no studies. Run `uqcore demo` or `uqcore run`.")


def _summary(info: StudyInfo) -> dict[str, object]:
    """A row of the list, by its headings."""
    return {
        "dataset": info.dataset,
        "backbone": info.backbone,
        "modality": info.modality,
        "classes": len(info.classes),
        "images": info.images,
        "patients": info.patients or None,
        "synthetic": info.synthetic,
        "created": info.created[:10],
    }


def _cell(value: object) -> object:
    return "-" if value is None or value is False else "synthetic" if value is True else value


def remove(
    name: options.DatasetName,
    backbone: Annotated[str | None, Option(help="Default: all.")] = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    cache: options.CacheFolder = None,
) -> None:
    store = Cache.at(cache)
    # A killed run leaves embeddings and no study.
    unfinished = backbone is None and not store.files(name) and store.disk_use(name)
    files = [] if unfinished else store.find(name, backbone)
    store.refuse_if_running(name, backbone)
    studies = printable(f"{name} ({listing(file.backbone for file in files) or 'unfinished'})")
    if not yes:
        is_last = len(files) == len(store.files(name))
        images = (
            "The images that were uploaded on the Data page go too."
            if is_last and store.uploads(name).exists()
            else "Your own images stay."
        )
        question = f"Remove {studies} from {store.root}? {images} (--yes skips this)"
        typer.confirm(question, abort=True, err=True)
    store.remove(name, backbone)
    typer.echo(f"Removed {studies}.")
