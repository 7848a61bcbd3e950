"""Held-out cases as pictures with their sets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uqcore.present import wording as say
from uqcore.present.blocks import Answer, Card, Gallery
from uqcore.present.links import link
from uqcore.present.view import View
from uqcore.stats.arrays import Floats, Ints
from uqcore.stats.conformal.random_draws import uniform_from_hashes

_SAMPLE_STREAM = 11
_MAX_CANDIDATES = 2000


def answer(view: View, p: Floats, log_probabilities: Floats, named: bool = False) -> Answer:
    return Answer(
        p,
        np.argsort(-log_probabilities, kind="stable").tolist(),
        view.name if named else "",
        view.colour,
        is_range=view.sets.guarantee.unbroken,
    )


def case_gallery(
    views: Sequence[View], rows: Ints, size: str = "medium", name: str = "gallery"
) -> Gallery:
    """`rows` number the held-out pool, which the views share. A card links to its case."""
    study = views[0].study
    cases = study.pool.cases.iloc[rows]
    pictures = study.thumbnails(cases["hash"].tolist())
    cards = [
        Card(
            image,
            picture,
            np.flatnonzero(study.pool.truth[row]).tolist(),
            [
                answer(
                    own,
                    own.sets.p_values[row],
                    own.sets.head.log_probabilities[row],
                    len(views) > 1,
                )
                for own in views
            ],
            link("cases", case=row),
        )
        for row, image, picture in zip(rows, cases["image"], pictures, strict=True)
    ]
    if views[0].set_options.is_strict:
        bounds = [own.sets.floor_and_plain(rows) for own in views]
        cards = [
            replace(
                card,
                answers=[
                    replace(own, floor=floor[k], plain_p=plain[k])
                    for own, (floor, plain) in zip(card.answers, bounds, strict=True)
                ],
            )
            for k, card in enumerate(cards)
        ]
    return Gallery(cards, study.classes, say.empty_set(study.info), size, name)


def sample_of_test_cases(view: View, count: int) -> Ints:
    """At random, so that the gallery misses about as often as the figures say."""
    pool = view.study.pool
    rows = np.flatnonzero(pool.test)
    rows = rows[:: max(1, len(rows) // _MAX_CANDIDATES)]
    hashes = pool.cases["hash"].iloc[rows].tolist()
    return rows[np.argsort(uniform_from_hashes(hashes, view.info.seed, _SAMPLE_STREAM))[:count]]
