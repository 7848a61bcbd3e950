"""A study in which every name that a user supplies looks like markup, a query or a formula."""

import re

import pandas as pd

import uqcore
from tests.pipeline.builders import CLASSES, labelled_folder, run_baseline
from tests.pipeline.hospitals import hospital

TRAP = "**b**<img src=leak>![](leak)$x^2$:red[r]:+1:%{y}{0}&lt;\\b'\";--"
"""Any renderer that reads it drops a sign, asks for `leak`, or fails."""


def odd(word):
    return f"=zq{word} {TRAP}"


DATASET, COLUMN, GROUPS = odd("set") + "/../..", odd("column"), (odd("north"), odd("south"))
LABELS = tuple(odd(word) for word in ("mild", "severe", "other"))


def names_in(text):
    """The words of the names in `text`, all of which must be whole. Lines may break anywhere."""
    found = re.findall(r"=zq([a-z]+)\d*(.{0,%d})" % len(_tight(TRAP)), _tight(text))  # noqa: UP031
    assert [(word, rest) for word, rest in found if rest != _tight(TRAP)] == []
    return {word for word, _ in found}


def _tight(text):
    return "".join(text.split())


def _with_odd_names(folder):
    table = pd.read_csv(folder / "labels.csv")
    files = [odd(f"file{row}") + ".png" for row in range(len(table))]
    for old, new in zip(table["image"], files, strict=True):
        (folder / old).rename(folder / new)
    (folder / files[0]).write_bytes(b"not an image")
    table["image"], table["patient"] = files, ("patient" + table["patient"].str[1:]).map(odd)
    table["label"] = table["label"].map(dict(zip(CLASSES, LABELS, strict=True)))
    if "site" in table:
        table[COLUMN] = table.pop("site").map(odd)
    table.to_csv(folder / "labels.csv", index=False)
    return folder


def odd_study(home):
    """In `home / "cache"`, with a validation at another hospital."""
    own = _with_odd_names(labelled_folder(home / "images" / odd("folder"), patients=120))
    study = run_baseline(own, home / "cache", name=DATASET, modality=odd("modality"))
    away = _with_odd_names(hospital(home / "away", patients=90))
    settings = {"site": odd("site"), "other_patients": True}
    run_baseline(own, home / "cache")  # Two odd names together would make too long a title.
    uqcore.validate("tiles", away, cache=home / "cache", progress=False, **settings)
    return study
