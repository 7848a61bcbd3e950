import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from starlette.requests import Request

import uqcore
from tests.browser.driving import exported_sets
from tests.dashboard.pages import page_test
from tests.data.images.test_dicom import dicom
from tests.pipeline.builders import CLASSES
from tests.pipeline.new_images import STRIPES, another_file
from uqcore.dashboard.controls import (
    selection,  # noqa: F401 - it sets the spool's size
    uploads,  # noqa: F401 - it sets the spool's size
)
from uqcore.pipeline.prediction.model import StudyModel

PAGE = "/upload?backbone=pixel-baseline&calibration=temperature"


def drop(tab, name, content):
    file = {"name": name, "mimeType": "application/octet-stream", "buffer": content}
    tab.page.locator("input[type=file]").set_input_files(file)


def shown_sets(tab):
    answers = tab.named("answer").locator(".uq-answer")
    script = "all => all.map(one => JSON.parse(one.dataset.set))"
    return [set(labels) for labels in answers.evaluate_all(script)]


def test_a_gallery_image_gets_its_gallery_sets_and_a_stranger_a_warning(tab, served_cache, tiles):
    tables = [
        uqcore.open_study("tiles", backbone, cache=served_cache).export("temperature", "raps")
        for backbone in ("pixel-baseline", "grey")
    ]
    image = tables[0].query("role == 'calibration'")["image"].iloc[0]
    stored = sorted(served_cache.rglob("*"))
    drop(tab.open(f"{PAGE}&method=raps"), image, (tiles / image).read_bytes())
    expect(tab.named("similar").locator("img")).to_have_count(10)
    sent, seen = len(tab.settle().sent), []
    for share in (0.02, 0.4, 0.98):
        alpha = tab.drag(share)
        seen.append(shown_sets(tab))
        assert seen[-1] == [exported_sets(table, CLASSES, alpha)[image] for table in tables]
    assert seen[0] != seen[-1]
    assert len(tab.sent) == sent
    expect(tab.release().named("labels").first).to_contain_text("not ruled out. The model missed")

    drop(tab, "IM0001", dicom(STRIPES, PatientName="Quixote^Alonso", PatientID="MRN7741"))
    expect(tab.named("unfamiliar")).to_have_count(2)
    text = tab.settle().page.locator("body").inner_text()
    assert not any(name in text for name in CLASSES)
    assert not any(word in tab.page.content() for word in ("Quixote", "MRN7741"))

    drop(tab, "notes.png", b"not a picture")
    alerts = ["Pixels alone do as well: grey", "This file cannot be used"]
    expect(tab.page.get_by_role("alert")).to_contain_text(alerts)
    expect(tab.named("verdict")).to_have_count(0)
    assert sorted(served_cache.rglob("*")) == stored


def test_an_example_by_touch_on_a_phone(new_tab, address, shown):
    tab = new_tab(address, viewport={"width": 390, "height": 844}, has_touch=True).open(PAGE)
    tab.named("examples").locator(".uq-card").first.tap()
    tab.page.wait_for_url("**example=**")
    expect(tab.named("verdict")).to_have_count(2)
    expect(tab.named("verdict").first).to_be_in_viewport(ratio=1)
    expect(tab.named("examples")).not_to_be_in_viewport()
    slider = tab.settle().page.locator("#uq-alpha")
    slider.tap(position={"x": slider.bounding_box()["width"] - 10, "y": 15})
    assert tab.alpha > 0.1
    image = shown.pool.cases.set_index("hash")["image"][tab.query["example"]]
    assert (
        shown_sets(tab)[0] == exported_sets(shown.export("temperature"), CLASSES, tab.alpha)[image]
    )
    for box in (tab.named("labels").first, tab.page.get_by_test_id("stMain")):
        assert box.evaluate("box => box.scrollWidth <= box.clientWidth")


@pytest.fixture
def page(served_cache, monkeypatch):
    monkeypatch.setenv("UQCORE_CACHE", str(served_cache))
    return page_test("upload")


def test_the_subgroup_is_asked_for_and_no_choice_embeds_again(page, tiles, monkeypatch):
    calls, embed = [], StudyModel.embed
    monkeypatch.setattr(StudyModel, "embed", lambda *args: calls.append(1) or embed(*args))
    page.query_params.update(by="site", apart="1")

    def shown():
        assert not page.exception
        return " ".join(each.proto.bytes.decode() for each in page.get("bidi_component"))

    file = ("new.tif", another_file(tiles / "0000.png"), "image/tiff")
    page.run().file_uploader[0].set_value(file).run()
    assert "verdict" not in shown()
    assert not calls
    for site in ("north", "south"):
        next(box for box in page.selectbox if box.label == "Subgroup").select(site).run()
        assert f"whose site is {site}" in shown()
    page.query_params["alpha"] = "0.3"
    page.run()
    assert "whose site is south" in shown()
    assert len(calls) == 2  # One for each backbone.


def test_a_large_upload_never_passes_through_the_disk():
    heading = b'--b\r\nContent-Disposition: form-data; name="f"; filename="f"\r\n\r\n'

    async def receive():
        return {"type": "http.request", "body": heading + bytes(3 << 20) + b"\r\n--b--\r\n"}

    async def on_disk():
        headers = [(b"content-type", b"multipart/form-data; boundary=b")]
        async with Request({"type": "http", "headers": headers}, receive).form() as form:
            return form["f"].file.name is not None

    # Playwright's own event loop is running on this thread.
    with ThreadPoolExecutor(1) as other:
        assert not other.submit(asyncio.run, on_disk()).result()
