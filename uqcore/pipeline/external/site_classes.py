"""Pairing a site's classes with a study's: by name, by `--map`, or by merging the study's own."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import pandas as pd

from uqcore.data.conditions import value_key
from uqcore.data.imports.output_columns import naming_of
from uqcore.data.selection import new_names, renamed
from uqcore.data.source import Source
from uqcore.data.steps import Step
from uqcore.data.tables.finding_names import means_no_finding
from uqcore.errors import UserError, listing
from uqcore.notices import Notice
from uqcore.store.records import StudyInfo

_LEFT_OUT = "none"


@dataclass(frozen=True)
class Site:
    """A site's cases, labelled with the study's classes after any merge."""

    source: Source
    merged: dict[str, str]
    """The new name of each of the study's classes that has one."""


def in_classes_of(
    info: StudyInfo, site: Source, mapping: Mapping[str, str], rename: Mapping[str, str]
) -> Site:
    """The site in the study's classes. Several of its own may map to one, and one to several."""
    if site.task.multi_label and not info.task.multi_label:
        raise UserError(
            f"An image of '{site.name}' may have several findings, and '{info.dataset}' gives "
            "each image one class. Give a table with one label for each image, with --labels."
        )
    at_home = _renames_at_home(info, site, rename)
    only_home = [old for old in at_home if not _named(old, site.classes)]
    site = renamed(site, {old: new for old, new in rename.items() if old not in only_home})
    home_names = new_names(info.classes, at_home)
    listed = _listed_classes(site, list(dict.fromkeys(home_names.values())), mapping)
    home_names = _with_merges(home_names, listed)
    classes = list(dict.fromkeys(home_names.values()))
    _check_merges(info, list(home_names.values()))
    paired = {name: _named(name, classes) for name in site.classes}
    for name, parts in listed.items():
        paired[name] = _merged_name(parts[0], listed) if parts else None
    unmatched = [name for name, match in paired.items() if not match and name not in listed]
    if info.task.multi_label:
        unmatched = [name for name in unmatched if not means_no_finding(name)]
    names = {name: match for name, match in paired.items() if match}
    unlabelled = [name for name in classes if name not in names.values()]
    # A site's further findings take nothing from the study's, unless they may be the same.
    if unmatched and (unlabelled or not site.task.multi_label):
        raise _unmatched_error(unmatched, unlabelled, site, info, classes)
    notes = _notes(listed, home_names, unmatched, info)
    site = _without(site, [name for name, parts in listed.items() if not parts], info)
    site = replace(site.relabelled(classes, names), notes=(*site.notes, *notes))
    if info.task.multi_label:
        site = _ignoring(unlabelled, replace(site, task=info.task))
    return Site(site, {old: new for old, new in home_names.items() if old != new})


def _named(name: str, classes: Sequence[str]) -> str | None:
    return next((each for each in classes if value_key(each) == value_key(name)), None)


def _renames_at_home(info: StudyInfo, site: Source, rename: Mapping[str, str]) -> dict[str, str]:
    """The renames of the study's classes. A name that the site still has, as in a swap, stays."""
    after = list(naming_of(site.classes, (), rename).values())
    return {
        old: new
        for old, new in rename.items()
        if _named(old, info.classes) and not _named(old, after)
    }


def _class_lists(site: Source, classes: Sequence[str]) -> str:
    return f"The site has: {listing(site.classes, 40)}. The study has: {listing(classes, 40)}."


def _listed_classes(
    site: Source, classes: Sequence[str], mapping: Mapping[str, str]
) -> dict[str, list[str]]:
    """The study's classes that `--map` gives each of the site's: one, several or none."""
    listed = {}
    for theirs, ours in mapping.items():
        parts = [_named(ours, classes)]
        if not parts[0]:
            parts = [_named(part, classes) for part in ours.split(",")]
        is_left_out = parts == [None] and value_key(ours) == _LEFT_OUT
        if not (name := _named(theirs, site.classes)) or not (all(parts) or is_left_out):
            raise UserError(
                f"--map {theirs}={ours} must name a class of each, site first. "
                + _class_lists(site, classes)
            )
        listed[name] = [each for each in classes if each in parts]
    return listed


def _merged_name(part: str, listed: Mapping[str, list[str]]) -> str:
    """A merged class takes the name of the first of the site's classes that lists it."""
    return next((name for name, parts in listed.items() if parts[1:] and part in parts), part)


def _with_merges(names: Mapping[str, str], listed: Mapping[str, list[str]]) -> dict[str, str]:
    for name, parts in listed.items():
        if len({_merged_name(part, listed) for part in parts}) > 1:
            raise UserError(
                f"--map merges one of {listing(parts)} in two ways. A class of the study can be "
                "part of only one merged class."
            )
        others = [each for each in names.values() if each not in parts]
        if parts[1:] and (namesake := _named(name, others)):
            raise UserError(
                f"--map would merge {listing(parts)} as '{name}', and the study has another class "
                f"'{namesake}'. List that too, or --rename the site's class."
            )
    return {old: _merged_name(name, listed) for old, name in names.items()}


def _check_merges(info: StudyInfo, names: Sequence[str]) -> None:
    if len(set(names)) < 2 and not info.task.multi_label:
        raise UserError("That merges all the study's classes into one. Leave two at least.")
    if info.task.ordered and len(set(names)) < len(list(groupby(names))):
        raise UserError(
            f"Only neighbouring grades can be merged. The grades are: {listing(info.classes, 40)}."
        )


def _unmatched_error(
    unmatched: list[str], spare: list[str], site: Source, info: StudyInfo, classes: Sequence[str]
) -> UserError:
    codes = {site.classes.index(name) for name in unmatched}
    count = sum(not codes.isdisjoint(labels) for labels in site.cases["labels"])
    summary = (
        f"No {info.task.terms.kind} of the study matches {listing(unmatched)} ({count:,} cases)"
    )
    flags = shlex.join(word for name in unmatched for word in ("--map", f"{name}={_LEFT_OUT}"))
    remedies = [_class_lists(site, classes)]
    if spare[1:] and not unmatched[1:]:
        merge = shlex.quote(f"{unmatched[0]}={','.join(spare)}")
        remedies.append(f"If it stands for several of the study's, list them: --map {merge}.")
    or_else = ", or give --unlabelled to measure only the shift" if info.model else ""
    if info.task.multi_label:
        remedies.append(f"If it is none of them, give {flags}. Only --where leaves cases out.")
    else:
        remedies.append(f"To leave it out, give {flags}.")
    remedies.append(f"Do two names mean the same? Pair them with --map THEIRS=OURS{or_else}.")
    return UserError(Notice("unmatched-class", summary, " ".join(remedies), option="map"))


def _notes(
    listed: Mapping[str, list[str]], names: Mapping[str, str], extra: list[str], info: StudyInfo
) -> list[str]:
    notes = []
    if pairs := [f"{name} as {' or '.join(parts)}" for name, parts in listed.items() if parts]:
        notes.append(f"The site's classes were read so: {', '.join(pairs)}.")
    summed = "odds" if info.task.multi_label else "probabilities"
    for name in dict.fromkeys(names.values()):
        if (parts := [old for old in names if names[old] == name])[1:]:
            notes.append(
                f"The study's {listing(parts)} are merged as {name}: their {summed} are summed, "
                f"and the thresholds are set again on the merged {info.task.terms.kinds}."
            )
    if extra:
        notes.append(f"The study has no finding for {listing(extra)}, which is not measured.")
    return notes


def _without(site: Source, names: Sequence[str], info: StudyInfo) -> Source:
    """The site without the cases of these classes. For findings, such a case only has none."""
    for name in names:
        if info.task.multi_label:
            note = f"The site's {name} is none of the study's findings. Its cases are kept."
            site = replace(site, notes=(*site.notes, note))
            continue
        code = site.classes.index(name)
        kept = site.cases[[code not in labels for labels in site.cases["labels"]]]
        step = Step("map", f"{name}={_LEFT_OUT}", len(site.cases) - len(kept), "case")
        site = replace(site, cases=kept).with_steps([step])
    if site.cases.empty:
        raise UserError(f"--map leaves out every case of '{site.name}'.")
    return site


def _ignoring(findings: Sequence[str], site: Source) -> Source:
    """The site with these findings unknown in every case: it never says that they are absent."""
    if not findings:
        return site
    if len(findings) == len(site.classes):
        raise UserError(f"'{site.name}' labels none of the study's {listing(findings)}.")
    codes, cases = {site.classes.index(name) for name in findings}, site.cases
    before = cases["ignored"] if "ignored" in cases else [()] * len(cases)
    ignored = pd.Series([tuple(sorted(codes.union(each))) for each in before], cases.index)
    summary = f"The site does not label {listing(findings)}, which is left out of its figures"
    remedy = "At home and in the thresholds, every finding counts."
    notice = Notice("findings-not-labelled", summary, remedy)
    return replace(site, cases=cases.assign(ignored=ignored)).warn(notice)
