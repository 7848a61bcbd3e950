"""`uqcore run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from uqcore.backbones.catalogue import DEFAULT_BACKBONE
from uqcore.cli import options
from uqcore.cli.text.report import print_overview
from uqcore.cli.text.validation import print_validations
from uqcore.data.modalities import MODALITIES
from uqcore.pipeline.run import run as run_source
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.study.results.report import report_row
from uqcore.study.results.validation import shift_row

Column = Annotated[
    str | None, Option(metavar="COLUMN", help="Of the labels table. Default: found by its name.")
]
TestOn = Annotated[
    str | None,
    Option(metavar="COLUMN[=VALUE]", help="Hold out one site of the table, or each in turn."),
]
Refit = Annotated[
    bool, Option("--refit", help="Fit again, from the cached embeddings, even if up to date.")
]


def run(
    source: Annotated[
        str,
        Argument(
            help="A folder, a labels table, a .npz file, a name in `uqcore datasets`, "
            "or a table of features or outputs."
        ),
    ],
    name: Annotated[str | None, Option(help="The data set's name. Default: the source's.")] = None,
    modality: Annotated[str | None, Option(help=f"{', '.join(MODALITIES)} or any word.")] = None,
    labels: Annotated[Path | None, Option(metavar="FILE", help="A labels table.")] = None,
    image_column: Column = None,
    label_column: Column = None,
    patient_column: Column = None,
    split_column: Column = None,
    order: Annotated[
        str, Option(metavar="A,B,C", help="The classes, from the lowest grade to the highest.")
    ] = "",
    per_image: Annotated[
        bool, Option("--per-image", help="Count images as independent, not patients.")
    ] = False,
    backbone: Annotated[
        list[str] | None,
        Option(
            help="A name in `uqcore backbones`, timm:NAME or a .toml record. Repeatable. "
            f"Default: {DEFAULT_BACKBONE}. For an imported table, any name for its study."
        ),
    ] = None,
    weights: Annotated[
        Path | None, Option(metavar="FILE", help="Your own checkpoint, for one backbone.")
    ] = None,
    features: Annotated[
        bool | None,
        Option(
            "--features/--images",
            help="Whether a table holds features or labels images. Default: by its columns.",
            show_default=False,
        ),
    ] = None,
    outputs: Annotated[
        str | None,
        Option(metavar="KIND", help="The table holds a model's logits or probabilities."),
    ] = None,
    unseen: Annotated[
        bool, Option("--unseen", help="State that your model never trained on these cases.")
    ] = False,
    test_on: TestOn = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    ray: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Embed on this Ray cluster.")
    ] = None,
    replace: options.Replace = False,
    refit: Refit = False,
    cache: options.CacheFolder = None,
) -> None:
    """Embed labelled images, or import features or outputs. Fit the heads and store a study."""
    studies = run_source(
        source,
        name=name,
        modality=modality,
        labels=labels,
        image_column=image_column,
        label_column=label_column,
        patient_column=patient_column,
        split_column=split_column,
        order=order.split(",") if order else (),
        per_image=per_image,
        backbone=backbone or (),
        weights=weights,
        features=features,
        outputs=outputs,
        unseen=unseen,
        test_on=test_on,
        limit=limit,
        seed=seed,
        device=device,
        precision=precision,
        ray=ray,
        replace=replace,
        refit=refit,
        cache=cache,
    )
    if test_on is None:
        print_overview([report_row(study, study.sets(), DEFAULT_ALPHA, 0) for study in studies])
        return
    for own in dict.fromkeys(study.backbone for study in studies):
        sites = [study for study in studies if study.backbone == own]
        print_validations([shift_row(site, site.sets(), DEFAULT_ALPHA) for site in sites])
