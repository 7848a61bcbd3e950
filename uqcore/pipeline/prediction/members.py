"""The files of a new bag, each read and embedded as the study's run would have."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from uqcore.backbones.embedding.precision import Mode
from uqcore.data.images.decoding import UnreadableImage, as_jpeg, read_file
from uqcore.data.images.formats import format_of
from uqcore.data.images.hashes import content_hash
from uqcore.data.slides.files import SlideFiles, is_slide
from uqcore.pipeline.embedding.crops import crops_of
from uqcore.pipeline.imports.feature_files import feature_tiles
from uqcore.pipeline.prediction.model import Progress, StudyModel
from uqcore.pipeline.prediction.opinion import (
    cached_vectors,
    decoded_side,
    picture_for,
    require_model,
    seen_by,
)
from uqcore.store.tiles import Tiles
from uqcore.study import Study
from uqcore.temporary import private_file

_CZI = b"ZISRAWFILE"
_NOT_A_SLIDE = "not a whole-slide image, and this study reads only those"
_NOT_ONE_FILE = (
    "not a slide in one file, as SVS, NDPI, SCN, BIF, CZI and TIFF are. For one in several, such "
    "as MRXS, use `uqcore predict`"
)


@dataclass(frozen=True)
class BagFile:
    """An image, a slide or a feature file, on disk or in memory."""

    name: str
    content: Path | bytes = field(repr=False)
    mpp: float | None = None
    """The µm per pixel of a slide that states none."""

    def read(self) -> bytes:
        return read_file(self.content) if isinstance(self.content, Path) else self.content

    @contextmanager
    def as_slide(self) -> Iterator[tuple[SlideFiles, str]]:
        """A folder and its name there. OpenSlide needs a path, so bytes get one for this long."""
        if isinstance(path := self.content, Path):
            if path.exists() and not is_slide(path):
                raise UnreadableImage(_NOT_A_SLIDE)
            yield SlideFiles(path.parent, self.mpp), path.name
            return
        # The index of a slide in several files could name any file of this machine.
        if format_of(path) not in ("TIFF", "DICOM") and not path.startswith(_CZI):
            raise UnreadableImage(_NOT_ONE_FILE)
        with private_file(path, "slide.czi" if path.startswith(_CZI) else "slide") as file:
            if not is_slide(file):
                raise UnreadableImage(_NOT_A_SLIDE)
            yield SlideFiles(file.parent, self.mpp), file.name


@dataclass(frozen=True)
class Member:
    """One file of a bag, prepared for one study."""

    file: BagFile
    hash: str
    thumbnail: bytes | None = field(default=None, repr=False)
    note: str | None = None
    tiles: Tiles | None = field(default=None, repr=False)
    crops: dict[int, bytes] = field(default_factory=dict, repr=False)
    """The JPEGs of the tiles that have been shown."""

    def pictures(self, tiles: Sequence[int]) -> list[bytes | None]:
        """These tiles of a slide, cut from its file. An image is its own only tile."""
        if not (self.thumbnail and self.tiles and self.tiles.corners is not None):
            return [self.thumbnail] * len(tiles)
        if missing := set(tiles) - set(self.crops):
            with self.file.as_slide() as (folder, name), folder.open(name) as slide:
                self.crops.update(zip(missing, crops_of(slide, self.tiles, missing), strict=True))
        return [self.crops[tile] for tile in tiles]


def member_of(study: Study, file: BagFile) -> Member:
    """All that needs no model. An image's pixels are not kept, as a bag may have thousands."""
    if study.info.tiled == "features":
        content = file.content if isinstance(file.content, Path) else io.BytesIO(file.content)
        file_hash, tiles = feature_tiles(content, study.info)
        return Member(file, file_hash, tiles=tiles)
    if study.info.tiled:
        with file.as_slide() as (folder, name):
            [hasher], [load] = folder.hashers([name]), folder.loaders([name])
            return Member(file, hasher(), as_jpeg(load(decoded_side(study.info)).image))
    picture = picture_for(study, encoded := file.read())
    return Member(file, content_hash(encoded), as_jpeg(picture.image), picture.note)


def with_tiles(
    study: Study, members: Sequence[Member], model: StudyModel, progress: Progress
) -> list[Member]:
    """The members with their embeddings, from the cache where it has them."""
    if study.info.tiled:
        return [
            replace(member, tiles=member.tiles or _slide_tiles(study, member, model, progress))
            for member in members
        ]
    files = {member.hash: member.file for member in members}
    vectors = cached_vectors(study, list(files))
    if missing := [each for each in files if each not in vectors]:
        require_model(study)
        pictures = (picture_for(study, files[each].read()) for each in missing)
        pixels = (np.asarray(seen_by(study, picture.image)) for picture in pictures)
        embedded = model.embed_all(pixels, Mode.from_name(study.info.mode).precision)
        vectors |= dict(zip(missing, embedded[:, None], strict=True))
    return [replace(member, tiles=Tiles(vectors[member.hash])) for member in members]


def _slide_tiles(study: Study, member: Member, model: StudyModel, progress: Progress) -> Tiles:
    for store in study.cache.tiles_anywhere(study.info.embedding_key, study.info.mode):
        if not store.missing([member.hash]):
            return store.read(member.hash)
    with member.file.as_slide() as (folder, name):
        return model.tiles(folder, name, Mode.from_name(study.info.mode), progress)
