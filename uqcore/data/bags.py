"""Bags: one case made of all the images, slides or feature files that share a column's value."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from uqcore.data.images.hashes import content_hash
from uqcore.data.source import NOT_SAMPLED, Source
from uqcore.data.spelling import unify_spelling
from uqcore.data.splits import subsample
from uqcore.data.units import with_groups
from uqcore.errors import UserError, listing, unknown
from uqcore.notices import Notice
from uqcore.nouns import case_noun, file_noun

_REMEDIES = {
    "patients": "A case has one patient. Give each its own id, or answer per another column.",
    "splits": "Put each case in one split, or give --split-column none to have the roles drawn.",
    "labels": "Mend the table, or answer per another column. If the classes are grades, give "
    "--order, and each case takes its highest.",
    "findings": "Give them all their case's findings, or answer per another column.",
}


def as_bags(source: Source, column: str | None, *, keeps_splits: bool = True) -> Source:
    """A source whose cases are bags, and whose `members` are this one's.

    With no column, a slide is a bag of its own, and ordinary images stay as they are.
    Unless it `keeps_splits`, a bag may span splits, and counts as of the least held out.
    """
    if column is None and not source.tiled:
        return source
    column, names = _bag_names(source, column)
    members = source.cases.assign(bag=names)
    source = replace(source, members=replace(source, cases=members), answer_per=column)
    patients = members["patient"].mask(members["patient"] == "")
    _refuse_mixed(source, patients, "patients")
    if keeps_splits:
        _refuse_mixed(source, members["split"], "splits")
    depth = members["split"].map({"": 0, "train": 0, "val": 1, "test": 2})
    splits = members["split"].iloc[depth.argsort()].groupby(names).first()
    source, labels = _labelled(source, members)
    cases = pd.DataFrame({"patient": patients.groupby(names).first().fillna(""), "split": splits})
    cases["labels"] = labels
    if "ignored" in members:  # What one image leaves open, its case leaves open.
        cases["ignored"] = members["ignored"].groupby(names).agg(_union)
    if "hash" in members:
        cases["hash"] = members["hash"].groupby(names).agg(bag_hash)
        # Bags that share a picture are not independent.
        joined = with_groups(members.assign(patient=names)).groupby("bag")["group"].first()
        cases["copy_of"] = cases["hash"].groupby(joined).transform("min")
    columns = _shared_columns(source.columns.reindex(members.index), members)
    return replace(
        source,
        cases=cases.rename_axis("image").reset_index(),
        columns=columns.reindex(cases.index).reset_index(drop=True),
        header_columns=tuple(name for name in source.header_columns if name in columns),
    )


def sampled(
    source: Source, column: str | None, limit: int | None, seed: int, *, keeps_splits: bool = True
) -> Source:
    """The files of a sample of `limit` whole cases. Bad bags are refused before a file is read."""
    bags = as_bags(source, column, keeps_splits=keeps_splits)
    sample = subsample(bags, limit, seed)
    if bags.members is None:
        return sample
    if sample is bags:
        return source
    kept = source.cases[bags.members.cases["bag"].isin(sample.cases["image"])]
    note = f"Limited to {limit} of {len(bags.cases)} {bags.noun}s."
    unused = source.unused | {NOT_SAMPLED: len(source.cases) - len(kept)}
    return replace(source, cases=kept, notes=(*source.notes, note), unused=unused)


def bag_hash(member_hashes: Iterable[str]) -> str:
    """A bag's content hash, which the order of its members does not change."""
    return content_hash(" ".join(sorted(member_hashes)).encode())


def _bag_names(source: Source, column: str | None) -> tuple[str, "pd.Series[str]"]:
    """The column as the table spells it, and each file's bag."""
    if column is None:
        return "slide", source.cases["image"].rename("bag")
    known = source.columns.reindex(source.cases.index)
    if (source.cases["patient"] != "").any() and "patient" not in map(str.casefold, known.columns):
        known = known.assign(patient=source.cases["patient"])
    if known.columns.empty:
        summary = f"There is no column '{column}' to answer per, as the source has no table"
        remedy = (
            "Give one with --labels, or find the patients in the paths with --patient-pattern and "
            "answer per patient."
        )
        raise UserError(Notice("no-bag-column", summary, remedy, option="answer_per"))
    if column not in known:
        spellings = {name.casefold(): name for name in known.columns}
        if column.strip().casefold() not in spellings:
            raise unknown("column", column, list(known.columns))
        column = spellings[column.strip().casefold()]
    names = pd.Series(unify_spelling(known[column].fillna("")), known.index, name="bag")
    if (blank := names == "").any():
        summary = f"'{column}' is empty for {blank.sum():,} of the {file_noun(source.tiled)}s:"
        remedy = "Fill it in, or leave those rows out."
        files = source.cases["image"][blank]
        raise UserError(Notice.naming("blank-bag", summary, files, remedy, option="answer_per"))
    return column, names


def _labelled(source: Source, members: pd.DataFrame) -> tuple[Source, "pd.Series[Any]"]:
    """Each bag's labels, and the source with a warning if some bag took its highest grade."""
    distinct = sorted(set(members["labels"]))
    ranks = {labels: rank for rank, labels in enumerate(distinct)}
    codes = pd.Series([ranks[labels] for labels in members["labels"]], members.index)
    by_bag = codes.groupby(members["bag"])
    if not source.task.ordered:
        words = ["+".join(source.classes[k] for k in labels) or "none" for labels in distinct]
        what = "findings" if source.task.multi_label else "labels"
        _refuse_mixed(source, codes.map(words.__getitem__), what)
    elif (mixed := by_bag.nunique() > 1).any():
        noun = case_noun(source.answer_per)
        summary = (
            f"Several grades were found in {mixed.sum():,} of {len(mixed):,} {noun}s, and each "
            "takes its highest"
        )
        source = source.warn(Notice.naming("highest-grade", summary, mixed.index[mixed]))
    return source, by_bag.max().map(distinct.__getitem__)


def _union(findings: Iterable[tuple[int, ...]]) -> tuple[int, ...]:
    return tuple(sorted({k for each in findings for k in each}))


def _shared_columns(columns: pd.DataFrame, members: pd.DataFrame) -> pd.DataFrame:
    """Each bag's value in each column, which is empty where its members disagree.

    A column that most bags disagree on describes the files, and is left out.
    """
    bags, given = members["bag"], columns.mask(columns == "")
    grades = members["labels"].map(lambda labels: max(labels, default=-1))
    is_lower = grades < grades.groupby(bags).transform("max")
    if is_lower.any():  # A column that spells out the grade follows it to the highest.
        spells_grade = given.groupby(grades).nunique().max() <= 1
        given.loc[is_lower, spells_grade & (given.nunique() > 1)] = None
    by_bag = given.groupby(bags)
    differs = by_bag.nunique() > 1
    shared = by_bag.first().mask(differs).fillna("")
    return shared.loc[:, 2 * differs.sum() <= (bags.value_counts() > 1).sum()]


def _refuse_mixed(source: Source, values: "pd.Series[str]", what: str) -> None:
    """Names each bag whose members differ in these values."""
    assert source.members
    by_bag = values.dropna().groupby(source.members.cases["bag"])
    mixed = by_bag.nunique() > 1
    if mixed.any():
        files = f"{file_noun(source.tiled).capitalize()}s"
        summary = f"{files} with the same '{source.answer_per}' have different {what}:"
        found = by_bag.unique()[mixed]
        names = (f"{bag} ({listing(sorted(each), 3)})" for bag, each in found.items())
        remedy = _REMEDIES[what]
        raise UserError(Notice.naming(f"mixed-{what}", summary, names, remedy, option="answer_per"))
