"""What went into a study: its data, its weights and its software."""

from collections.abc import Callable, Sequence

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Block, Table, Text
from uqcore.present.view import View
from uqcore.store.cache import Cache
from uqcore.store.records import About

_FACTS: dict[str, Callable[[About], str]] = {
    "Weights": lambda about: about.model.get("weights") or about.model.get("hub", ""),
    "Hash of the weights": lambda about: about.weights_hash,
    "Fingerprint of the cases": lambda about: about.fingerprint,
    "Device and precision": lambda about: ", ".join(filter(None, [about.device, about.mode])),
    "Seed": lambda about: str(about.seed),
    "Run on (UTC)": lambda about: about.created[:16].replace("T", " "),
    "Software": lambda about: ", ".join(map(" ".join, about.versions.items())),
}


def data_blocks(views: Sequence[View]) -> list[Block]:
    """The views share a fingerprint."""
    about, cases = views[0].about, views[0].study.stored.cases
    patients = f"from {say.counted(about.patients, 'patient')}" if about.patients else ""
    facts = (
        f"{say.modality_name(about.modality)}: {say.counted(about.images, 'image')} "
        f"{patients or 'with no patient ids'}, with {len(about.classes)} "
        f"{'findings' if about.multi_label else 'classes'}. Files skipped: {about.skipped:,}."
    )
    roles = list(about.class_counts)
    by_class = np.array(list(about.class_counts.values())).T
    counts = [(name, [*row, row.sum()]) for name, row in zip(about.classes, by_class, strict=True)]
    parts = [*(cases[cases["role"] == role] for role in roles), cases[cases["role"].isin(roles)]]
    counts.append(("All images", [len(part) for part in parts]))
    if about.patients:
        counts.append(("Patients with an id", [len(set(part["patient"]) - {""}) for part in parts]))
    rows = [[name, *(f"{count:,}" for count in row)] for name, row in counts]
    return [
        Text(facts, name="facts"),
        Table(["Images", *map(str.capitalize, roles), "Total"], rows, "counts"),
    ]


def versions_table(views: Sequence[View]) -> Table:
    rows = [
        [name, *(fact(view.about) or say.NOTHING for view in views)]
        for name, fact in _FACTS.items()
    ]
    return Table(["", *(view.study.backbone for view in views)], rows, "versions")


def command_blocks(views: Sequence[View]) -> list[Block]:
    """The commands that make these studies and those that they build on, in the order to run."""
    commands: list[str] = []
    gaps: list[Block] = []
    oldest_first = sorted(views, key=lambda view: view.about.created)
    for view in oldest_first:
        lineage = _lineage(view.about, view.study.cache)
        steps = [command for about in lineage for command in about.commands]
        if view.about.fingerprint != oldest_first[0].about.fingerprint:
            # Other cases only go into the same data set when asked to.
            steps[-1:] = [
                step.replace("uqcore run ", "uqcore run --replace ", 1) for step in steps[-1:]
            ]
        commands += steps
        if lineage[0].borrows_heads and not lineage[0].prerequisites:
            home = f"'{lineage[0].origin['study']}' with {lineage[0].backbone}"
            gaps.append(Text(f"First make {home}, whose command was not recorded.", "note"))
    runs = [Text(command, "code", "run-command") for command in dict.fromkeys(commands)]
    return [*gaps, *runs]


def _lineage(about: About, cache: Cache) -> list[About]:
    """The study, after any stored one that it builds on: the first release did not record those."""
    if about.prerequisites or (about.request and not about.borrows_heads):
        return [about]
    files, _ = cache.readable(about.origin.get("study", about.dataset))
    earlier = [file.about for file in files if file.about.created < about.created]
    if about.borrows_heads:
        bases = [home for home in earlier if home.backbone == about.backbone]
    else:
        bases = [host for host in earlier if host.fingerprint == about.fingerprint]
    base = min(bases, key=lambda base: base.created, default=None)
    return [*_lineage(base, cache), about] if base else [about]
