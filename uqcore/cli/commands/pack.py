"""`uqcore pack`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from uqcore.api.pack import packed
from uqcore.cli import options
from uqcore.cli.report_files import write_file
from uqcore.cli.text.output import note
from uqcore.study import open_study


def pack(
    name: options.DatasetName,
    out: Annotated[Path, Option(metavar="FILE", help="Such as biopsies.uqcore.")],
    backbone: options.OneBackbone = None,
    cache: options.CacheFolder = None,
) -> None:
    study = open_study(name, backbone, cache=cache)
    write_file(out, packed(study), "--out")
    note(f"Wrote {study.dataset} with {study.backbone} to {out}.")
    command = f"uqcore predict IMAGE --dataset {out.name}"
    if study.info.model and study.info.model.weights:
        note(f"Send the checkpoint too: {study.info.model.weights}")
        command += " --weights FILE"
    if study.info.model and study.info.model.is_module:
        command = f"uqcore.predict(images, {out.name!r}, backbone=module, preprocess=transform)"
    note(f"To use it: {command}")
