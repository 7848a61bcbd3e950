"""Another site's images, in the terms of a finished study: its classes and its embeddings."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from uqcore.backbones.embedding.precision import Mode
from uqcore.backbones.loading.weights import find_model
from uqcore.backbones.record import Module
from uqcore.data.datasets.catalogue import matching_dataset
from uqcore.data.images.discovery import find_images, visible_entries
from uqcore.data.images.masks import find_masks
from uqcore.data.patients.assignment import for_readers, with_patients
from uqcore.data.read_options import ReadOptions
from uqcore.data.readers.class_folders import place_in_folders
from uqcore.data.readers.parquet.reader import image_shards, read_parquet
from uqcore.data.readers.tiled_files import tiled_files, unlabelled_files
from uqcore.data.selection import cases_chosen
from uqcore.data.source import Source
from uqcore.data.spelling import class_key
from uqcore.data.tables.columns import ColumnFlags
from uqcore.data.tables.sheets import SHEET_SUFFIXES, suffix_of
from uqcore.data.units import with_groups
from uqcore.errors import UserError
from uqcore.notices import Notice
from uqcore.pipeline.config import ValidateConfig
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.bags import store_bags
from uqcore.pipeline.embedding.embedder import Embedder
from uqcore.pipeline.embedding.features import Features, embed_source
from uqcore.pipeline.external.site_bags import site_cases
from uqcore.pipeline.external.site_classes import Site, in_classes_of
from uqcore.pipeline.imports.feature_files import site_features
from uqcore.pipeline.options import FilePath
from uqcore.pipeline.prediction.model import model_of_study
from uqcore.pipeline.training.dataset_run import report_reading
from uqcore.pipeline.training.near_duplicates import with_near_duplicates
from uqcore.pipeline.training.preparation import open_source
from uqcore.store.records import StoredStudy, StudyInfo


def read_site(spec: FilePath, info: StudyInfo, config: ValidateConfig, context: RunContext) -> Site:
    """The site's cases in the study's classes, or in none where the images have no labels."""
    root, unlabelled = Path(spec).expanduser().resolve(), config.unlabelled
    mapping, rename = config.map or {}, config.rename or {}
    is_bare = unlabelled and not config.where  # A condition may need the table or the folders.
    if info.answer_per and root.is_dir():  # So may the bags.
        is_bare = is_bare and _has_no_table(root, config.read_options)
    everything = find_images(root) if root.is_dir() else []
    located = root if root.is_dir() else Path(spec).expanduser()  # A link's name says what it is.
    shards = image_shards(located, everything)
    if shards and unlabelled:
        options = for_readers(config.read_options)
        site = with_patients(read_parquet(located, shards, options, labelled=False), options)
        return Site(cases_chosen(site, config.where), {})
    if info.tiled and root.is_dir() and _has_no_table(root, config.read_options):
        site = tiled_files(root, info.tiled, config.mpp)
        folders = set(place_in_folders(site.cases["image"].tolist())["label"])
        if is_bare or len(folders) == 1:
            return _without_table(site, folders, info, config)
    elif root.is_dir() and not shards and (is_bare or _has_no_table(root, config.read_options)):
        masks = find_masks(root, everything, config.masks)
        images = [image for image in everything if image not in masks]
        folders = set(place_in_folders(images)["label"])
        if is_bare or (len(folders) == 1 and not matching_dataset(root, everything)):
            if not images:
                raise UserError(f"There are no images in {root}. Check the path.")
            return _without_table(unlabelled_files(root, images), folders, info, config)
    site = open_source(spec, context.with_options(rename=None))  # Some may be for the study.
    if unlabelled:
        return Site(replace(site, classes=()), {})
    return in_classes_of(info, site, mapping, rename)


def _without_table(
    site: Source, folders: set[str], info: StudyInfo, config: ValidateConfig
) -> Site:
    """A site with no labels, or with one class only, which the usual readers refuse."""
    mapping, rename = config.map or {}, config.rename or {}
    known = {class_key(name) for name in (*info.classes, *mapping, *rename)}
    classes = () if config.unlabelled else tuple(f for f in folders if class_key(f) in known)
    cases = site.cases.assign(labels=pd.Series([(0,) * len(classes)] * len(site.cases)))
    site = replace(site, classes=classes, cases=cases)
    site = cases_chosen(with_patients(site, for_readers(config.read_options)), config.where)
    return in_classes_of(info, site, mapping, rename) if classes else Site(site, {})


def _has_no_table(root: Path, options: ReadOptions) -> bool:
    sheets = (path for path in visible_entries(root) if suffix_of(path) in SHEET_SUFFIXES)
    has_table = not options.ignores_tables and (options.labels or any(sheets))
    return not (has_table or options.flags != ColumnFlags())


def unseen_by(
    home: StoredStudy, site: Source, other_patients: bool, column: str | None = None
) -> Source:
    """The site without the images and patients that the study holds, nor the rest of their bags."""
    cases, name = site.cases, home.info.dataset
    ids = cases["patient"].str.casefold()
    known = (ids != "") & ids.isin(home.cases["patient"].str.casefold())
    same_image = cases["hash"].isin((home.cases if home.members is None else home.members)["hash"])
    if other_patients:
        # Equal ids would otherwise join two people into one unit.
        apart = cases["patient"].mask(known, cases["patient"] + f" ({site.name})")
        site, known = replace(site, cases=cases.assign(patient=apart)), known & False
    seen = same_image | known | ((ids != "") & ids.isin(ids[same_image]))
    if files := site_cases(site, column).members:
        seen = seen.groupby(files.cases["bag"]).transform("any")
    if not seen.any():
        return site
    hint = ""
    if (known & ~same_image).any():
        hint = "If the sites only number their patients alike, give --other-patients."
    if seen.all():
        raise UserError(
            f"'{name}' has already seen every image or patient of '{site.name}'. Give images "
            f"from elsewhere, or hold out one site of its own table with --test-on. {hint}".strip()
        )
    reasons = dict.fromkeys(cases["image"][seen], "the study has seen this image or patient")
    summary = (
        f"Left out {len(reasons)} of the site's {len(cases)} images, as '{name}' has already seen "
        "the image or its patient"
    )
    return site.without(reasons).warn(Notice.naming("seen-at-home", summary, reasons, hint))


def embedded_as(info: StudyInfo, site: Source, context: RunContext) -> tuple[Source, Features]:
    """The cases of the site's readable files, embedded with the study's weights and precision."""
    if info.tiled == "features":
        features = site_features(site, info, context)
    else:
        site, features = _through_model(info, site, context)
    site = site_cases(site, context.config.answer_per)
    store_bags(site, features, context)
    return replace(site, cases=with_groups(site.cases)), features


def _through_model(info: StudyInfo, site: Source, context: RunContext) -> tuple[Source, Features]:
    assert info.model is not None
    module, preprocess = context.config.backbone, context.config.preprocess
    if info.model.is_module or preprocess is not None:
        model = model_of_study(info, module if isinstance(module, Module) else None, preprocess)
    else:
        model = find_model(info.model)
    if (model.weights_hash, model.key) != (info.weights_hash, info.embedding_key):
        raise UserError(
            f"The weights of {info.backbone} here, or the way that images are prepared, are not "
            f"those of the study. Restore them, or run '{info.dataset}' again with --replace."
        )
    embedder = Embedder(model, context.config.device)
    features = embed_source(site, embedder, context, Mode.from_name(info.mode))
    report_reading(features, context)
    if site.known_as and site.known_as in model.backbone.has_seen:
        summary = f"{info.backbone} was pre-trained on {site.known_as}: it is not new"
        site = site.warn(Notice("pre-trained-on-data", summary))
    site = site.without(features.unreadable)
    if site.cases.empty:
        raise UserError("None of the site's images can be read. Copy or export them again.")
    return with_near_duplicates(site, context), features
