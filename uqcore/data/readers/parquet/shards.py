"""Which Parquet files of a folder make one data set, and the split of each."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from uqcore.data.images.discovery import is_hidden
from uqcore.data.readers.split_names import split_named
from uqcore.data.spelling import natural_order
from uqcore.errors import UserError, listing
from uqcore.notices import Notice

_NUMBERING = re.compile(r"[-_.]?\d+-of-(\d+).*")
_SPLIT = re.compile(
    r"(?<![a-z])(train(?:ing)?|val(?:id(?:ation)?)?|dev|tune|test(?:ing)?|holdout|eval(?:uation)?)"
    r"(?:[-_ ]?(?:set|split))?(?![a-z])"
    r"(?:[-_.]?(?:part|shard|chunk)?[-_.]?\d+.*)?"  # A shard's number, and any hash after it.
)
_FILLER = re.compile(r"partial|split|data|snappy|zstd|gz|gzip|")


@dataclass(frozen=True)
class Shard:
    """A Parquet file, with what its path says."""

    file: str
    """Its path from the data set's folder."""
    config: str
    """Its folder, less any split folder."""
    split: str
    variant: str
    """The other words of its name, as `ood` in `test_ood`."""

    @property
    def series(self) -> tuple[str, str, str]:
        """What shards that differ only in their numbers have in common."""
        return self.config, self.split, re.sub(r"\d+", "", self.variant)

    @classmethod
    def at(cls, file: str) -> "Shard":
        path = PurePosixPath(file)
        folders = list(path.parent.parts)
        split, variant = _split_and_variant(_NUMBERING.sub("", path.stem))
        for folder in reversed(folders):
            if (named := _split_and_variant(folder))[0]:
                folders.remove(folder)
                split, variant = named
                break
        return cls(file, "/".join(folders), split, variant)


def _split_and_variant(name: str) -> tuple[str, str]:
    name, split = name.casefold(), ""
    if len(words := _SPLIT.findall(name)) == 1:
        name, split = _SPLIT.sub("", name), split_named(words[0]) or "test"
    return split, "_".join(w for w in re.split(r"[\W_]+", name) if not _FILLER.fullmatch(w))


def parquet_files(root: Path) -> list[str]:
    """The Parquet files below `root`, with numbers in their order."""
    files = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not is_hidden(name)]
        files += [
            Path(folder, name).relative_to(root).as_posix()
            for name in names
            if name.lower().endswith(".parquet") and not is_hidden(name)
        ]
    return sorted(files, key=natural_order)


def one_data_set(root: Path, files: list[str]) -> tuple[list[Shard], list[Notice]]:
    """The shards to read, and warnings about those that are left out or missing."""
    shards = [Shard.at(file) for file in files]
    if len(configs := sorted({shard.config for shard in shards})) > 1:
        places = listing(config or "its top level" for config in configs)
        summary = f"{root.name} holds several sets of Parquet files: {places}"
        remedy = f"Give the folder of one, such as {root / configs[-1]}."
        raise UserError(Notice("several-configs", summary, remedy))
    variants = sorted({shard.variant for shard in shards if shard.split})
    if len(variants) > 1 and variants[0]:
        summary = f"{root.name} holds several sets of Parquet files: {listing(variants)}"
        raise UserError(Notice("several-configs", summary, "Put one set in a folder of its own."))
    used = [s for s in shards if not variants or (s.split and s.variant == variants[0])]
    warnings = _missing_shards(used)
    if others := [shard.file for shard in shards if shard not in used]:
        summary = "Parquet files that are not plainly train, validation or test were left out:"
        remedy = "To test on one, give it to `uqcore validate`."
        warnings.append(Notice.naming("other-splits", summary, others, remedy))
    return used, warnings


def _missing_shards(shards: list[Shard]) -> list[Notice]:
    """A warning for each series with gaps. One with too many files is refused."""
    series = defaultdict(list)
    for shard in shards:
        if numbering := _NUMBERING.search(shard.file):
            series[shard.file[: numbering.start()]].append(int(numbering[1]))
    warnings = []
    for name, totals in series.items():
        if len(set(totals)) > 1 or len(totals) > totals[0]:
            summary = f"The Parquet files of {name} come from more than one upload"
            raise UserError(Notice("mixed-shards", summary, "Remove the older ones."))
        if len(totals) < totals[0]:
            summary = f"Only {len(totals)} of the {totals[0]} Parquet files of {name} were read"
            remedy = "Such files are often in order of class, so a part may be a biased sample."
            warnings.append(Notice("missing-shards", summary, remedy))
    return warnings
