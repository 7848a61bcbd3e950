"""Joining the rows of one image: a reader's findings together, and readers by majority."""

import numpy as np
import pandas as pd

from uqcore.data.spelling import unify_spelling
from uqcore.data.tables.findings import settle
from uqcore.data.tables.marks import ABSENT, PRESENT, UNCERTAIN
from uqcore.errors import UserError, listing
from uqcore.notices import Notice


def refuse_clashes(
    marks: pd.DataFrame, images: "pd.Series[str]", readers: "pd.Series[str] | None", title: str
) -> None:
    """Refuses an image that one reader, or the table, gives two different rows of marks."""
    keys = [images] if readers is None else [images, readers]
    differs = (marks != marks.groupby(keys).transform("first")).any(axis=1)
    for image in images[differs].head(1):
        raise UserError(
            f"Rows {listing(images.index[images == image])} of {title} give {image} different "
            "findings. Keep the right one or, if they are different readers', call that column "
            "'reader'."
        )


def union(marks: pd.DataFrame, keys: "list[pd.Series[str]]") -> pd.DataFrame:
    """Each group's first row, with a finding present if any of its rows has it."""
    present = (marks == PRESENT).groupby(keys).transform("any")
    unsure = (marks == UNCERTAIN).groupby(keys).transform("any")
    return _as_marks(present, unsure)[~pd.concat(keys, axis=1).duplicated()]


def _as_marks(present: pd.DataFrame, unsure: pd.DataFrame) -> pd.DataFrame:
    marks = np.where(present, PRESENT, np.where(unsure, UNCERTAIN, ABSENT))
    return pd.DataFrame(marks.astype(np.int8), present.index, present.columns)


def majority(
    marks: pd.DataFrame, images: "pd.Series[str]", title: str, uncertain: str | None
) -> tuple[pd.DataFrame, "pd.Series[str]"]:
    """What most of each image's readers say. An ignored mark is no vote, and a tie is uncertain."""
    first = ~images.duplicated()
    ayes = (marks == PRESENT).groupby(images).transform("sum")[first]
    noes = (marks == ABSENT).groupby(images).transform("sum")[first]
    voted = _as_marks(ayes > noes, ayes == noes)
    for row, column in np.argwhere((ayes == noes).to_numpy())[:1]:
        example = f"{marks.columns[column]} in row {voted.index[row]}"
        voted = settle(voted, uncertain, f"The readers in {title} are evenly divided", example)
    return voted, _agreement(((ayes > 0) & (noes > 0)).any(axis=1))


def majority_class(
    classes: "pd.Series[str]",
    images: "pd.Series[str]",
    readers: "pd.Series[str]",
    title: str,
    uncertain: str | None,
) -> "tuple[pd.Series[str], pd.Series[str] | None]":
    """The class that most of each image's readers give it, and whether they agree."""
    votes = pd.DataFrame({"image": images, "reader": readers, "label": unify_spelling(classes)})
    votes = votes[votes["label"] != ""].drop_duplicates()
    disputed = votes.groupby("image")["label"].transform("nunique") > 1
    if not disputed.any() or votes.duplicated(["image", "reader"]).any():
        return classes, None
    count = votes.groupby(["image", "label"])["label"].transform("size")
    leading = votes[count == count.groupby(votes["image"]).transform("max")]
    tied = leading.groupby("image")["label"].transform("nunique") > 1
    if tied.any() and uncertain != "ignore":
        summary = (
            f"The readers in {title} are evenly divided on {leading['image'][tied].nunique():,} "
            f"images, such as that of row {tied.idxmax()}"
        )
        remedy = "Settle them in the table, or leave them out with --uncertain ignore."
        raise UserError(Notice("uncertain-marks", summary, remedy, option="uncertain"))
    labels = leading["label"].mask(tied, "")[~leading["image"].duplicated()]
    return labels.reindex(classes.index, fill_value=""), _agreement(disputed.loc[labels.index])


def _agreement(disputed: "pd.Series[bool]") -> "pd.Series[str]":
    return disputed.map({True: "disputed", False: "unanimous"})
