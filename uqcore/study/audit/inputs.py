"""What the checks of an audit read from the cache, each thing once."""

import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

from uqcore.data.images.file_facts import FileFacts
from uqcore.data.parallel import over_thumbnails
from uqcore.errors import UserError
from uqcore.stats.arrays import Bools, Ints
from uqcore.stats.backend import NUMPY, Backend
from uqcore.stats.ood.neighbours import Vectors
from uqcore.store.shards import Shards
from uqcore.study.partition import unit_codes
from uqcore.study.study import Study

MINIATURE_SIDE = 32


@dataclass(frozen=True)
class Miniatures:
    """Each case's picture, squeezed to a small square."""

    pixels: NDArray[np.uint8]
    """(cases, side, side, 3). Black where it is not `present`."""
    present: Bools

    @classmethod
    def of(cls, thumbnails: Shards, hashes: list[str]) -> "Miniatures":
        pixels = np.zeros((len(hashes), MINIATURE_SIDE, MINIATURE_SIDE, 3), dtype=np.uint8)
        present = np.zeros(len(pixels), dtype=bool)
        for numbers, batch in over_thumbnails(_miniatures, thumbnails.values(hashes), len(hashes)):
            pixels[numbers], present[numbers] = batch, True
        return cls(pixels, present)

    def averaged(self, owners: Ints, count: int) -> "Miniatures":
        """The mean picture of each of `count` owners."""
        sums = np.zeros((count, *self.pixels.shape[1:]), dtype=np.float32)
        for owner, pixels in zip(owners, self.pixels, strict=True):
            sums[owner] += pixels
        counts = np.bincount(owners[self.present], minlength=count)
        means = sums / np.maximum(counts, 1)[:, None, None, None]
        return Miniatures(means.round().astype(np.uint8), counts > 0)


def miniature(thumbnail: bytes) -> NDArray[np.uint8]:
    size = MINIATURE_SIDE, MINIATURE_SIDE
    with Image.open(io.BytesIO(thumbnail)) as image:
        colour = image if image.mode == "RGB" else image.convert("RGB")
        # A box filter snaps to whole pixels, so a resized copy would no longer match.
        return np.asarray(colour.resize(size, Image.Resampling.BICUBIC, reducing_gap=3))


def _miniatures(thumbnails: list[bytes]) -> NDArray[np.uint8]:
    return np.stack([miniature(each) for each in thumbnails])


def _median_by_case(values: pd.Series) -> pd.Series:
    """The middle one of each case's values in order, which texts have too."""
    ordered = values.sort_values(kind="stable")
    by_case = ordered.groupby(level=0)
    return ordered[by_case.cumcount() == by_case.transform("size") // 2].sort_index()


class AuditInputs:
    """A study's cases in every role, by their numbers."""

    def __init__(self, study: Study, backend: Backend = NUMPY) -> None:
        self.backend = backend
        """Where the searches and the probes run."""
        self.study, self.info, self.cases = study, study.info, study.stored.cases
        self.units: Ints = unit_codes(self.cases, per_image=False)
        """Even where images count as independent, a patient stays within one fold of a check."""

    @cached_property
    def files(self) -> pd.DataFrame:
        """The `case` number, `image` and `hash` of every file. A bag has several."""
        members = self.study.stored.members
        return self.cases.assign(case=self.cases.index) if members is None else members

    @cached_property
    def file_miniatures(self) -> Miniatures:
        thumbnails = self.study.cache.thumbnails(self.info.dataset)
        return Miniatures.of(thumbnails, self.files["hash"].tolist())

    @cached_property
    def miniatures(self) -> Miniatures:
        """One for each case. A bag's is the mean of its files'."""
        if self.study.stored.members is None:
            return self.file_miniatures
        return self.file_miniatures.averaged(self.files["case"].to_numpy(), len(self.cases))

    @cached_property
    def facts(self) -> pd.DataFrame:
        """The `FileFacts` of the cases that have them, by case number. An older study has none.

        A bag has the median of its files' in each fact.
        """
        stored = self.study.cache.facts(self.info.dataset).values(self.files["hash"].tolist())
        rows = {number: FileFacts.decoded(value) for number, value in sorted(stored)}
        owners = self.files["case"].to_numpy()[list(rows)]
        facts = pd.DataFrame(list(rows.values()), owners, list(FileFacts._fields))
        return facts if facts.index.is_unique else facts.apply(_median_by_case)

    def embeddings(self, numbers: Ints) -> Vectors | None:
        """Those of some cases, or None if the cache lacks any."""
        cache, key, mode = self.study.cache, self.info.embedding_key, self.info.mode
        if not key:
            return None
        # A validation's are kept with the data set that each case came from.
        others = cache.embeddings_anywhere(key, mode) if self.info.borrows_heads else []
        shards = cache.embeddings(self.info.dataset, key, mode)
        try:
            return shards.vectors(self.cases["hash"].iloc[numbers].tolist(), others)
        except UserError:
            return None
