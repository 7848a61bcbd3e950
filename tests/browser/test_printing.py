"""The report on paper, read back from the PDF that Chromium prints."""

import io

import pytest
from pdfminer.high_level import extract_pages
from pdfminer.layout import LTChar, LTContainer

import uqcore
from tests.browser.clinic import SITE, VALIDATION, clinic_cache
from uqcore.present.blocks import Table
from uqcore.present.report.content import Report
from uqcore.present.report.files import html_file
from uqcore.present.report.html import as_html
from uqcore.present.view import View
from uqcore.study import SetOptions


def letters_in(item):
    if isinstance(item, LTChar):
        yield item
    elif isinstance(item, LTContainer):
        for child in item:
            yield from letters_in(child)


def points(letter):
    """The type size on the page, after any scaling. Axis titles and counts lie on their side."""
    return letter.height if abs(letter.matrix[0]) > abs(letter.matrix[1]) else letter.width


@pytest.fixture
def printed(browser):
    """Prints HTML, checks every letter's size and place, and returns the text without spaces."""

    def text_of(html):
        with browser.new_page() as page:
            page.set_content(html)
            pdf = page.pdf(prefer_css_page_size=True)
        sheets = list(extract_pages(io.BytesIO(pdf)))
        letters = [letter for sheet in sheets for letter in letters_in(sheet)]
        assert "".join(letter.get_text() for letter in letters if points(letter) < 8) == ""
        assert all(0 < letter.x0 < letter.x1 < sheets[0].width for letter in letters)
        return "".join("".join(letter.get_text().split()) for letter in letters)

    return text_of


def test_a_validations_report_has_legible_type_and_the_whole_site_name(printed, tmp_path_factory):
    study = uqcore.open_study(VALIDATION, cache=clinic_cache(tmp_path_factory.getbasetemp()))
    report = Report([View(study, "temperature", SetOptions(), 0.1)], images=True)
    text = printed(html_file(report).decode())
    assert f"Uncertainty report: biopsies at {SITE}".replace(" ", "") in text
    assert "Missesallowed" in text  # The figures' type is text, so it was measured too.


def test_long_model_names_do_not_shrink_the_page(printed):
    names = [f"timm:vit_base_patch16_224.augreg2_in21k_ft_in1k_{k}" for k in range(12)]
    table = Table(["", *names], [["Ranking (AUROC)", *["0.912 (0.901 to 0.923)"] * 12]])
    assert printed(as_html("Comparison", [table], 0.1)).count("0.912(0.901to0.923)") == 12
