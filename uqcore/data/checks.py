"""What a user should know about a data set before trusting figures from it."""

from collections.abc import Iterator

import pandas as pd

from uqcore.errors import listing

_FEWEST_IN_ROLE = {
    "train": (50, "the probes will be weak"),
    "tune": (20, "the choice of calibration is close to a guess"),
    "calibration": (50, "coverage will stray far from its target"),
    "test": (50, "measured coverage has a wide range"),
}
_CLASHES_NAMED = 5
NO_PATIENT_IDS = (
    "No patient ids: each image counts as independent. If some patients gave several images, "
    "the figures look better than they are."
)


def unit_count(cases: pd.DataFrame, per_image: bool = False) -> int:
    if per_image:
        return len(cases)
    known = cases["patient"] != ""
    return int(cases["patient"][known].nunique() + (~known).sum())


def has_patients(cases: pd.DataFrame) -> bool:
    return bool((cases["patient"] != "").any())


def counts_by_role(cases: pd.DataFrame, classes: tuple[str, ...]) -> pd.DataFrame:
    """Images of each class (rows) in each role (columns)."""
    pairs = cases[["labels", "role"]].explode("labels").dropna()
    counts = pairs.groupby(["labels", "role"]).size().unstack(fill_value=0)
    counts = counts.reindex(index=range(len(classes)), columns=list(_FEWEST_IN_ROLE), fill_value=0)
    return pd.DataFrame(counts).set_axis(list(classes))


def data_warnings(cases: pd.DataFrame, classes: tuple[str, ...], per_image: bool) -> list[str]:
    warnings = []
    unknown = int((cases["patient"] == "").sum())
    if unknown == len(cases):
        warnings.append(NO_PATIENT_IDS)
    elif unknown:
        warnings.append(f"{unknown} images have no patient id. Each counts as a patient.")
    units = "patients" if has_patients(cases) and not per_image else "images"
    for role, (fewest, consequence) in _FEWEST_IN_ROLE.items():
        count = unit_count(cases[cases["role"] == role], per_image)
        if count < fewest:
            warnings.append(f"Too few {units} for {role} ({count}): {consequence}.")
    counts = counts_by_role(cases, classes)
    for role, consequence in (
        ("train", "the model cannot learn it"),
        ("calibration", "the threshold takes no account of it"),
    ):
        if absent := counts.index[counts[role] == 0].tolist():
            warnings.append(f"No {role} image of {listing(absent)}: {consequence}.")
    if lone := counts.index[counts.sum(axis=1) == 1].tolist():
        warnings.append(f"Only one image of {listing(lone)}: is it a stray file or a misspelling?")
    return [*warnings, *_absent_from_splits(cases, classes), *_clashing_labels(cases)]


def _absent_from_splits(cases: pd.DataFrame, classes: tuple[str, ...]) -> Iterator[str]:
    for split in ("val", "test"):
        present = {
            label for labels in set(cases["labels"][cases["split"] == split]) for label in labels
        }
        if present and (absent := [name for k, name in enumerate(classes) if k not in present]):
            yield f"The {split} split has no image of {listing(absent)}."


def _clashing_labels(cases: pd.DataFrame) -> Iterator[str]:
    distinct = cases.drop_duplicates(["hash", "labels"])
    clashing = distinct[distinct.duplicated("hash", keep=False)]
    if pairs := [listing(own, 3) for _, own in clashing.groupby("hash", sort=False)["image"]]:
        yield (
            f"Identical images carry different labels: {'; '.join(pairs[:_CLASHES_NAMED])}"
            f"{f' and {len(pairs) - _CLASHES_NAMED:,} more' * (len(pairs) > _CLASHES_NAMED)}. "
            "The copies were kept, in one role. Remove the wrong ones."
        )
