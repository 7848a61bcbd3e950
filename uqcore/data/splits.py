"""Splitting cases into train, tune, calibration and test, their roles, or into folds.

Splits are seeded, independent of file order, and never divide a patient or a duplicate.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from uqcore.data.images.hashes import content_hash
from uqcore.data.source import NOT_SAMPLED, Source
from uqcore.data.units import unit_count, why_few_units, with_groups
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.nouns import Noun, file_noun
from uqcore.stats.conformal.random_draws import uniform_from_hashes

ROLES = ("train", "tune", "calibration", "test")
IN_A_LATER_SPLIT = "the same patient or image is also in a later split"
_POOL = "pool"
# Each choice draws from a stream of its own. Stream 0 is RAPS's.
_LIMIT_STREAM, _ROLE_STREAM, _HALVING_STREAM, REFERENCE_STREAM = 1, 2, 3, 4
_FOLD_STREAM = 100
"""Deals the folds. The streams after it choose each fold's tuning cases."""
MIN_FOLDS, USUAL_FOLDS, MAX_FOLDS = 2, 5, 20
_UNITS_FOR_FOLDS = range(4 * USUAL_FOLDS, 2000)
"""Where folds are suggested. With more, a single split's fifth calibrates well enough."""
_SHARES_OF_OTHER_FOLDS = {"train": 0.8, "tune": 0.2}


def subsample(source: Source, limit: int | None, seed: int) -> Source:
    """A sample of `limit` cases in their class proportions: every class, and 40% held out."""
    cases = source.cases
    if limit is None or limit >= len(cases):
        return source
    if limit < 1:
        raise UserError(f"--limit is a number of images, and cannot be {limit}.")
    shares = {"train": 0.5, "val": 0.1} if cases["split"].nunique() == 3 else {"train": 0.6}
    share = cases["split"].map(shares).astype(float).fillna(0.4)
    names = (content_hash(image.encode()) for image in cases["image"])
    draws = pd.Series(uniform_from_hashes(names, seed, _LIMIT_STREAM), index=cases.index)
    strata = draws.groupby([cases["split"], _strata(cases)])
    place_in_class = (strata.rank() - 1) / strata.transform("size") + draws * 1e-9
    priority = place_in_class.groupby(cases["split"]).rank() / share
    note = f"Limited to {limit} of {len(cases)} images."
    kept = cases[priority.rank(method="first") <= limit]
    unused = source.unused | {NOT_SAMPLED: len(cases) - len(kept)}
    return replace(source, cases=kept, notes=(*source.notes, note), unused=unused)


def with_roles(source: Source, seed: int, folds: int | None = None) -> Source:
    """Adds `role`, and the `group` that a role never divides, to cases that have a `hash`.

    With `folds`, every case calibrates and gets a `fold`.
    """
    if folds:
        return _with_folds(source, folds, seed, trains=True)
    source = _without_leaks(replace(source, cases=with_groups(source.cases)))
    cases = source.cases
    splits = set(cases["split"])
    roles = pd.Series(_POOL, index=cases.index, dtype=object)
    if len(splits) == 1:
        roles[:] = _stratified(cases, {"train": 0.5, "tune": 0.1, _POOL: 0.4}, seed)
    elif "train" not in splits:
        raise UserError(
            f"The splits are {listing(sorted(splits))}, with none to train on. "
            "Add a train split, or remove the splits to have them drawn for you."
        )
    elif len(splits) == 2:
        train = cases["split"] == "train"
        roles[train] = _stratified(cases[train], {"train": 0.8, "tune": 0.2}, seed)
    else:
        roles[:] = cases["split"].map({"train": "train", "val": "tune", "test": _POOL})
    return _with_pool_split(source, roles, ROLES, seed)


def with_output_roles(source: Source, seed: int, folds: int | None = None) -> Source:
    """As `with_roles`, for a model's outputs: nothing is fitted, so no case is for training."""
    assert not (source.cases["split"] == "train").any()
    if folds:
        return _with_folds(source, folds, seed, trains=False)
    source = _without_leaks(replace(source, cases=with_groups(source.cases)))
    cases = source.cases
    if cases["split"].nunique() == 2:
        roles = cases["split"].map({"val": "tune", "test": _POOL})
    else:
        roles = _stratified(cases, {_POOL: 0.8, "tune": 0.2}, seed)
    return _with_pool_split(source, roles.astype(object), ROLES[1:], seed)


def fold_count(cases: pd.DataFrame) -> int:
    """The number of folds, if every case is in one. Otherwise zero."""
    in_folds = "fold" in cases and len(cases) and (cases["fold"] >= 0).all()
    return int(cases["fold"].max()) + 1 if in_folds else 0


def suggested_folds(units: int, official_split: bool) -> int | None:
    """The folds that the demo and the Data page start from, or None for a single split."""
    return USUAL_FOLDS if units in _UNITS_FOR_FOLDS and not official_split else None


def with_fold_held_out(
    cases: pd.DataFrame, fold: int, seed: int, trains: bool = True
) -> pd.DataFrame:
    """The cases with the roles of one fold's fit: it is `test`, and the others train and tune."""
    others = cases["fold"] != fold
    roles = others.map({True: "tune", False: "test"})
    if trains:
        stream = _FOLD_STREAM + 1 + fold
        roles[others] = _stratified(cases[others], _SHARES_OF_OTHER_FOLDS, seed, stream)
    return cases.assign(role=roles).drop(columns="fold")


def _with_folds(source: Source, folds: int, seed: int, trains: bool) -> Source:
    """Deals the groups out like cards, class after class, so that each class is spread evenly."""
    cases = with_groups(source.cases)
    groups = _shuffled_groups(cases, seed, _FOLD_STREAM).sort_values("stratum", kind="stable")
    dealt = pd.Series(np.arange(len(groups)) % folds, index=groups.index)
    cases = cases.assign(role="calibration", fold=cases["group"].map(dealt))
    if len(groups) < folds:
        raise _too_few_for_folds(cases, source.noun, f"cannot fill {folds} folds")
    # Past a few groups a class, every fold has some left to tune on.
    if trains and len(groups) < 10 * (len(source.classes) + 1):
        for fold in range(folds):
            if "tune" not in set(with_fold_held_out(cases, fold, seed)["role"]):
                raise _too_few_for_folds(
                    cases, source.noun, f"leave none to tune on in {folds} folds"
                )
    if cases["split"].nunique() == 1:
        return replace(source, cases=cases)
    summary = f"The source's own split is ignored: its cases were dealt into {folds} folds"
    remedy = "The figures cannot be compared with any that were published for its test split."
    notice = Notice("split-ignored", summary, remedy, option="folds")
    return replace(source, cases=cases).warn(notice)


def _too_few_for_folds(cases: pd.DataFrame, noun: Noun, consequence: str) -> UserError:
    summary = (
        f"{len(cases)} images, in {unit_count(cases)} independent groups (patients or distinct "
        f"images), {consequence}"
    )
    remedy = why_few_units(cases) or "Add more; a hundred make a useful study with --folds 5."
    summary, remedy = map(noun.worded, (summary, remedy))
    return UserError(Notice("too-few-for-folds", summary, remedy, option="folds"))


def has_held_out_split(source: Source) -> bool:
    """Whether the source itself says which cases were kept from training."""
    return bool(source.cases["split"].isin(["val", "test"]).any())


def _with_pool_split(
    source: Source, roles: "pd.Series[Any]", needed: tuple[str, ...], seed: int
) -> Source:
    """Sets `role`, after halving the held-out pool into calibration and test."""
    cases, pool = source.cases, roles == _POOL
    roles[pool] = _split_pool(cases[pool], seed)
    if missing := [role for role in needed if role not in set(roles)]:
        raise UserError(source.noun.worded(_empty_role_message(missing[0], cases, pool)))
    return replace(source, cases=cases.assign(role=roles.astype(str)))


def _empty_role_message(role: str, cases: pd.DataFrame, pool: "pd.Series[bool]") -> str:
    """Why a role is left empty. With official splits, the split that fills it is at fault."""
    where = ""
    if cases["split"].nunique() > 1:
        split = cases["split"][pool].iloc[0] if role in ROLES[2:] else "train"
        cases, where = cases[cases["split"] == split], f" in the {split} split"
    if cause := why_few_units(cases):
        return f"No case{where} is left for the role '{role}'. {cause}"
    return (
        f"{len(cases)} images{where}, in {unit_count(cases)} independent groups (patients or "
        f"distinct images), leave none for the role '{role}'. Add more; a few hundred make a "
        "useful study."
    )


def _without_leaks(source: Source) -> Source:
    """Keeps only the most held-out part of each group that an official split divides."""
    cases = source.cases
    depth = cases["split"].map({"": 0, "train": 0, "val": 1, "test": 2})
    leaked = cases["image"][depth < depth.groupby(cases["group"]).transform("max")]
    if leaked.empty:
        return source
    training = cases["image"][cases["split"] == "train"]
    if len(training) and training.isin(leaked).all():
        remedy = "Check the patient column, or remove the splits to have them drawn for you."
        if unit_count(cases) == 1:
            remedy = why_few_units(cases) or remedy
        raise UserError(f"Every training patient or image is also in a later split. {remedy}")
    image = "a copy of an image" if "copy_of" in cases else "an identical image"
    image = file_noun(source.tiled).worded(image)
    summary = (
        f"The official split puts a patient or {image} on both sides. The training "
        f"side was kept out: {len(leaked)} of {len(cases)} {source.noun}s"
    )
    notice = Notice.naming("split-leak", summary, leaked)
    return source.without(dict.fromkeys(leaked, IN_A_LATER_SPLIT)).warn(notice)


def _strata(cases: pd.DataFrame) -> "pd.Series[int]":
    """Each case's rarest class, as that class's rank by rarity."""
    counts = cases["labels"].explode().value_counts().sort_index()
    rarity = {label: rank for rank, label in enumerate(counts.sort_values(kind="stable").index)}
    strata = {
        labels: min((rarity[label] for label in labels), default=len(rarity))
        for labels in set(cases["labels"])
    }
    return pd.Series([strata[labels] for labels in cases["labels"]], index=cases.index)


def _shuffled_groups(cases: pd.DataFrame, seed: int, stream: int) -> pd.DataFrame:
    """One row for each group, ordered by a draw from its content: names play no part."""
    ordered = cases.assign(stratum=_strata(cases)).sort_values("hash")
    groups = ordered.groupby("group").agg(hash=("hash", "first"), stratum=("stratum", "min"))
    return groups.iloc[np.argsort(uniform_from_hashes(groups["hash"], seed, stream))]


def _stratified(
    cases: pd.DataFrame, shares: dict[str, float], seed: int, stream: int = _ROLE_STREAM
) -> "pd.Series[str]":
    """Each case's role in a stratified split by group.

    A group goes to the role furthest behind its share. Each class starts in the first role.
    """
    counts = dict.fromkeys(shares, 0)
    roles: dict[int, str] = {}
    for _, groups in _shuffled_groups(cases, seed, stream).groupby("stratum"):
        for position, group in enumerate(groups.index):
            shortfall = {
                role: share * (len(roles) + 1) - counts[role] for role, share in shares.items()
            }
            roles[group] = (
                max(shortfall, key=shortfall.__getitem__) if position else next(iter(shares))
            )
            counts[roles[group]] += 1
    return cases["group"].map(roles)


def _split_pool(pool: pd.DataFrame, seed: int) -> "pd.Series[str]":
    """Calibration or test, at random and not by class: the two must be exchangeable."""
    groups = _shuffled_groups(pool, seed, _HALVING_STREAM).index
    return pool["group"].isin(groups[::2]).map({True: "calibration", False: "test"})
