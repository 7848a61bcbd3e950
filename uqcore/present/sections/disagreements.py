"""The cases on which models give different sets."""

from collections.abc import Sequence
from dataclasses import replace

from uqcore.present.blocks import Block, Section, Text, Toolbar
from uqcore.present.links import cases_link
from uqcore.present.sections.case_cards import case_gallery
from uqcore.present.view import View
from uqcore.study.case_search import disagreements

CASES_SHOWN = 12


def disagreement(views: Sequence[View], alpha: float) -> list[Block]:
    """The first few. Each opens on Cases, where the list holds them all in the same order."""
    rows = disagreements([view.sets for view in views], alpha)
    count = f"At α = {alpha:g} the sets differ on {len(rows):,} of {views[0].held_out}."
    if not len(rows):
        return [Section("Where they disagree", [Text(count, name="disagreements")])]
    gallery = case_gallery(views, rows[:CASES_SHOWN])
    cards = [
        replace(card, action=cases_link(differ=1, order="", case=row))
        for card, row in zip(gallery.cards, rows, strict=False)
    ]
    blocks: list[Block] = [
        Text(f"{count} Those that only some models miss come first.", name="disagreements"),
        replace(gallery, cards=cards),
        Toolbar("", [(f"List all {len(rows):,}", cases_link(differ=1, order=""))]),
    ]
    return [Section("Where they disagree", blocks)]
