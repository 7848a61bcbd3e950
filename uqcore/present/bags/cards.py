"""A bag on a gallery's card: a few of its pictures, and how many it has."""

import io
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from PIL import Image, ImageOps

from uqcore.data.images.decoding import THUMBNAIL_SIDE, as_jpeg
from uqcore.present import wording as say
from uqcore.present.blocks import Card
from uqcore.study import Study
from uqcore.study.tables import MEMBERS_SHOWN, Case

_GAP = 4


def as_bag_cards(cards: Sequence[Card], study: Study, cases: Sequence[Case]) -> list[Card]:
    """The cards of these cases, with a mosaic and a count where a bag has several members."""
    most = max((case.members for case in cases), default=0)
    if not most or (most == 1 and study.info.tiled):
        return list(cards)
    pictures = iter(study.thumbnails([each for case in cases for each in case.first_members]))
    mosaics = [mosaic(list(filter(None, islice(pictures, len(c.first_members))))) for c in cases]
    return [
        replace(
            card,
            picture=picture or card.picture,
            detail=say.counted(case.members, study.info.file_noun) if case.members else "",
        )
        for card, case, picture in zip(cards, cases, mosaics, strict=True)
    ]


def mosaic(pictures: Sequence[bytes]) -> bytes | None:
    """Up to four JPEGs as one, two to a row."""
    if len(pictures) < 2:
        return next(iter(pictures), None)
    side, step = THUMBNAIL_SIDE, THUMBNAIL_SIDE + _GAP
    sheet = Image.new("RGB", (side + step, side + step * (len(pictures) > 2)))
    for place, picture in enumerate(pictures[:MEMBERS_SHOWN]):
        fitted = ImageOps.pad(Image.open(io.BytesIO(picture)).convert("RGB"), (side, side))
        sheet.paste(fitted, (place % 2 * step, place // 2 * step))
    return as_jpeg(sheet, 3 * side // 2)
