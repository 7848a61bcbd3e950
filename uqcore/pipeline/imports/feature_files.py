"""Feature files as slides' `Tiles`, with no network to run."""

from dataclasses import replace
from pathlib import Path
from typing import IO

from uqcore.data.hdf5.feature_file import FeatureFile, FeatureKind, read_feature_file
from uqcore.data.hdf5.feature_folder import FeatureFiles
from uqcore.data.images.decoding import UnreadableImage
from uqcore.data.images.hashes import content_hash
from uqcore.data.source import Source
from uqcore.errors import UserError
from uqcore.pipeline.context import RunContext
from uqcore.pipeline.embedding.features import Features
from uqcore.store.cache import file_name
from uqcore.store.records import StudyInfo
from uqcore.store.study_file import read_study
from uqcore.store.tiles import Tiles

_MODE = Features.mode


def feature_tiles(file: Path | IO[bytes], info: StudyInfo) -> tuple[str, Tiles]:
    """A new feature file's hash and tiles, if its features are of the study's kind.

    `UnreadableImage` gives the reason, without the file's name.
    """
    read = read_feature_file(file)
    if why := _misfit(read.kind, info):
        raise UnreadableImage(why)
    return read.hash, replace(_tiles(read), vectors=read.vectors.astype("float32", copy=False))


def site_features(site: Source, info: StudyInfo, context: RunContext) -> Features:
    """Stores another site's hashed feature files under a study's key, if they are of its kind."""
    if not isinstance(site.pixels, FeatureFiles):
        raise UserError(f"'{info.dataset}' was made from feature files. Give the site's .h5 files.")
    if why := _misfit(site.pixels.kind, info):
        raise UserError(f"Each file of '{site.name}' {why}.")
    return store_feature_files(site, info.backbone, info.embedding_key, context)


def study_name(source: Source, context: RunContext) -> str:
    """What the study of these files is called. Options that need a network are refused."""
    assert isinstance(source.pixels, FeatureFiles)
    config = context.config
    for keyword in ("weights", "keep_head", "ray", "mpp"):
        if getattr(config, keyword, None):
            flag = keyword.replace("_", "-")
            raise UserError(f"The .h5 files hold features, so no network is run. Drop --{flag}.")
    if config.group_duplicates:
        raise UserError("The .h5 files hold no pictures to compare. Drop --group-duplicates.")
    if config.has_module or len(config.backbones) > 1:
        raise UserError("The .h5 files hold features. Give --backbone one name for their study.")
    name = config.backbones[0] if config.backbones else source.pixels.kind.encoder or "features"
    file_name(name)  # Refuses a name that the cache cannot hold.
    return name


def with_stored_slides(hashed: Source, context: RunContext) -> tuple[Source, str]:
    """The source and its features' key. Another encoder's files take the stored slides' hashes.

    Both studies then have the same cases and roles, and can be compared.
    """
    assert isinstance(hashed.pixels, FeatureFiles)
    kind, cases, name = hashed.pixels.kind, hashed.cases, study_name(hashed, context)
    key = f"h5.{kind.width}.{kind.encoder}.{'slide' if kind.whole_slide else 'tile'}"
    for file in context.cache.readable(hashed.name)[0]:
        if file.info.tiled != "features" or file.backbone == name:
            continue
        members = read_study(file.path).members
        if members is not None and set(members["image"]) == set(cases["image"]):
            theirs = cases["image"].map(members.set_index("image")["hash"])
            if (theirs != cases["hash"]).any():
                key += "." + content_hash("".join(theirs + cases["hash"]).encode())[:16]
            return replace(hashed, cases=cases.assign(hash=theirs)), key
    return hashed, key


def store_feature_files(files: Source, name: str, key: str, context: RunContext) -> Features:
    """Copies the tiles that the cache lacks, so that a study outlives its source's folder."""
    assert isinstance(files.pixels, FeatureFiles)
    store = context.cache.tiles(files.name, key, _MODE)
    distinct = files.cases.drop_duplicates("hash")[["image", "hash"]].to_numpy()
    todo = [(image, digest) for image, digest in distinct if not store.path(digest).exists()]
    for count, (image, digest) in enumerate(todo, 1):
        try:
            store.add(digest, _tiles(files.pixels.read(image)))
        except UnreadableImage as error:
            raise UserError(f"{image} changed during the run ({error}). Run it again.") from error
        context.reporter.progress(f"Storing the features of {files.name}", count, len(todo))
    shards = context.cache.embeddings(files.name, key, _MODE)
    shards.drop_damaged()
    return Features(name, key, shards)


def _tiles(read: FeatureFile) -> Tiles:
    return Tiles(read.vectors, read.corners, read.side, read.extent)


def _misfit(kind: FeatureKind, info: StudyInfo) -> str:
    """Why a study's heads cannot score such features, or empty."""
    if info.tiled != "features":
        return f"holds features, and '{info.dataset}' was not made from feature files"
    _, width, encoder, level, *_ = info.embedding_key.split(".")
    own = FeatureKind(int(width), encoder, level == "slide")
    return "" if kind.fits(own) else f"holds {kind}, and the study needs {own}"
