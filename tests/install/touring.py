"""Using everything that needs a file other than Python's: scripts, styles, templates and tables."""

from playwright.sync_api import expect

from tests.browser.driving import PATHS


def tour(tab):
    for path in PATHS:
        tab.open(path).page.locator(".uq-text[data-name], .uq-table, .uq-card").first.wait_for(
            state="attached"
        )

    page = tab.open("/explore").page
    page.locator(".js-plotly-plot").first.wait_for()
    before, sent = tab.named("headline").inner_text(), len(tab.sent)
    tab.drag(0.9)
    expect(tab.named("headline")).not_to_have_text(before)
    assert len(tab.sent) == sent
    tab.release()

    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    assert "<svg" in download.value.path().read_text()
