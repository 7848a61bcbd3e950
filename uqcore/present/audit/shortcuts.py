"""A shortcut: examples side by side, the cue against the model, and the model within its strata."""

import io
from dataclasses import replace

import numpy as np
from PIL import Image

from uqcore.data.images.decoding import as_jpeg
from uqcore.data.spelling import alphanumeric_key
from uqcore.present import wording as say
from uqcore.present.blocks import Block, Cell, Cells, Gallery, Row, Section, Table, Text
from uqcore.present.chart import Axis, Chart, Series
from uqcore.present.sections.case_detail import labelled_cards
from uqcore.present.view import GREY, PALETTE, View
from uqcore.study.audit.records import AuditFinding

_BORDER = 1 / 8
"""Of each side: what the check reads."""
_DIAGONAL = np.array([0.0, 1.0])


def section(view: View, finding: AuditFinding) -> list[Block]:
    figures = Row([_chart(view, finding), _strata(view, finding)])
    is_shown = view.info.has_pictures and finding.severity != "note"
    return [*_examples(view, finding), figures] if is_shown else [figures]


def _clue(finding: AuditFinding) -> str:
    cue, nature = finding.details["cue"], finding.details["nature"]
    if nature == "file":
        return cue[0].upper() + cue[1:] if cue else "Size and format"
    return "The border" if nature == "border" else str(cue)


def _examples(view: View, finding: AuditFinding) -> list[Block]:
    details, name, sides = finding.details, finding.class_name, []
    is_border = details["nature"] == "border"
    is_pair = len(view.info.classes) == 2 and not view.info.task.multi_label
    titles = str(name), view.info.classes[0] if is_pair else f"Other {view.info.noun}s"
    for title, numbers, values in zip(titles, details["examples"], details["values"], strict=True):
        cards = [
            replace(
                card,
                title=f"{value} · {card.title}" if value else card.title,
                picture=_border_only(card.picture) if is_border and card.picture else card.picture,
            )
            for card, value in zip(labelled_cards(view.study, numbers), values, strict=True)
        ]
        sides.append(Section(title, [Gallery(cards, view.info.classes, "", "small")]))
    dimmed = " The check saw only the border, so the middle is dimmed." if is_border else ""
    return [Row(sides), Text(f"These are the most telling {view.info.noun}s.{dimmed}", "note")]


def _border_only(thumbnail: bytes) -> bytes:
    with Image.open(io.BytesIO(thumbnail)) as opened:
        image = opened.convert("RGB")
    x, y = (round(side * _BORDER) for side in image.size)
    box = x, y, image.width - x, image.height - y
    middle = image.crop(box)
    image.paste(Image.blend(middle, Image.new("RGB", middle.size, GREY), 0.8), box)
    return as_jpeg(image)


def _chart(view: View, finding: AuditFinding) -> Section:
    curves, name = finding.details["curves"], finding.class_name
    colour = PALETTE[4] if view.colour != PALETTE[4] else PALETTE[0]
    false_alarms, found = np.array(curves["cue"])
    series = [
        Series("Chance", _DIAGONAL, _DIAGONAL, GREY, "guide"),
        Series(f"{_clue(finding)} alone", false_alarms, found, colour, variant=1),
    ]
    if "model" in curves:
        x, y = np.array(curves["model"])
        series.append(Series("The model", x, y, view.colour))
    axes = (
        Axis(title, -0.02, 1.02, percent=True)
        for title in (f"Others taken for {name}", f"{name} found")
    )
    chart = Chart(f"shortcut-{alphanumeric_key(_clue(finding))}", next(axes), next(axes), series)
    tip = "ROC curves. The nearer to the top left, the better the class is told."
    return Section("Against the model", [chart], tip)


def _strata(view: View, finding: AuditFinding) -> Section:
    details, name, rows = finding.details, finding.class_name, list[Cells]()
    noun = view.info.noun
    for stratum in details["strata"]:
        share, area = stratum["with_class"] / stratum["images"], stratum["model"]
        model = say.with_interval(area[0], area[1], area[2], 2) if area else say.TOO_FEW
        rows.append(
            [stratum["name"], f"{stratum['images']:,}", Cell(say.percent(share), share), model]
        )
    tip = f"On this row's held-out {noun}s alone, where the shortcut is of little help to it."
    clue = _clue(finding) if details["cue"] else f"{_clue(finding)} suggests {name}"
    headings: Cells = [
        clue,
        f"{noun.capitalize()}s",
        f"Share {name}",
        Cell("The model's AUROC", tip=tip),
    ]
    blocks: list[Block] = [Table(headings, rows, "shortcut-strata")]
    if more := details["more_strata"]:
        blocks.append(Text(f"Not shown: {say.counted(more, 'rarer value')}.", "note"))
    return Section(f"Among similar {noun}s", blocks, "The strata of the shortcut.")
