import shutil
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.driving import PATHS
from tests.browser.provider import providing
from tests.cli.servers import OTHER, ask, free_port, started, visit

LISTED = {"sub": "1", "email": "Listed@example.org", "email_verified": True}
FILE = "/media/any.csv"
"""Gives 404 to whoever is let through, and 403 to others."""


def serving(cache, port, file):
    serve = [sys.executable, "-m", "uqcore", "serve", "--cache", cache]
    return started([*serve, "--host", OTHER, "--port", port, "--sign-in", file], port, OTHER)


@pytest.fixture(scope="module")
def server(served_cache, tmp_path_factory):
    home = tmp_path_factory.mktemp("sign-in")
    port, file = free_port(), home / "sign-in.toml"
    address = f"http://{OTHER}:{port}"
    with providing() as provider:

        def allow(*emails):
            file.write_text(provider.sign_in_file(address, emails=emails))

        allow("listed@example.org")
        with serving(shutil.copytree(served_cache, home / "cache"), port, file):
            yield SimpleNamespace(address=address, port=port, provider=provider, allow=allow)


@pytest.fixture
def tab(new_tab, server):
    server.allow("listed@example.org")
    server.provider.down.clear()
    tab = new_tab(server.address)
    tab.hosts.add(urlsplit(server.provider.url).netloc)
    return tab


def button(tab, name):
    return tab.page.get_by_role("button", name=name, exact=True)


def sign_in(tab, provider, person, path):
    provider.person = person
    tab.page.goto(tab.address + path)
    expect(button(tab, "Sign in")).to_be_visible()
    assert not saw_a_study(tab)
    button(tab, "Sign in").click()
    expect(button(tab, "Sign out")).to_be_visible()
    return tab.settle()


def saw_a_study(tab):
    """By what reached the browser, whether or not it was drawn."""
    return any(
        word in frame for frame in tab.received for word in (b"pixel-baseline", b"data:image")
    )


def test_no_link_skips_the_sign_in(server):
    """A deep link comes first, before app.py has ever run, as Streamlit's pages/ mode needs."""
    for path in [*reversed(PATHS), "/overview", "/pages/cases.py"]:
        sent = str(visit(OTHER, server.port, page=path[1:]))
        assert "Sign in to open it" in sent
        assert "pixel-baseline" not in sent
    assert ask(OTHER, server.port, "/_stcore/upload_file/a/b", "PUT").read() == b"Sign in first."


def test_a_listed_colleague_lands_on_the_link_until_taken_off_the_list(tab, server):
    sign_in(tab, server.provider, LISTED, "/cases?dataset=tiles&backbone=grey&alpha=0.2")
    assert (urlsplit(tab.page.url).path, tab.query["backbone"], tab.alpha) == (
        "/cases",
        "grey",
        0.2,
    )
    assert tab.sets()
    assert saw_a_study(tab)

    with tab.page.expect_download() as download:
        button(tab, "Download CSV").click()
    assert ".png" in download.value.path().read_text()
    assert ask(OTHER, server.port, FILE).status == 403

    server.allow("another@example.org")
    button(tab, "Next").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("not on this dashboard's list")
    expect(tab.page.locator(".uq-card")).to_have_count(0)
    assert tab.page.request.get(tab.address + FILE).status == 403
    button(tab, "Sign out").click()
    expect(button(tab, "Sign in")).to_be_visible()


@pytest.mark.parametrize(
    ("person", "why"),
    [
        (LISTED | {"email": "unlisted@example.org"}, "not on this dashboard's list"),
        (LISTED | {"email_verified": False}, "is verified"),
    ],
    ids=["unlisted", "unverified"],
)
def test_signing_in_is_not_enough(tab, server, person, why):
    sign_in(tab, server.provider, person, "/cases")
    expect(tab.page.get_by_role("alert")).to_contain_text(why)
    assert not saw_a_study(tab)


def copy_of(tab, new_tab):
    """Another tab with the same cookies. It keeps them when the first signs out."""
    copy = new_tab(tab.address)
    copy.hosts = tab.hosts
    copy.page.context.add_cookies(tab.page.context.cookies())
    return copy


def sign_out(tab):
    button(tab, "Sign out").click()
    expect(button(tab, "Sign in")).to_be_visible()


def expect_signed_out(tab):
    tab.received.clear()
    tab.page.goto(f"{tab.address}/cases")
    expect(button(tab, "Sign in")).to_be_visible()
    assert not saw_a_study(tab)
    assert tab.page.request.get(tab.address + FILE).status == 403


def test_signing_out_ends_it_for_open_tabs_and_copies_of_the_cookie(tab, new_tab, server):
    other = copy_of(sign_in(tab, server.provider, LISTED, "/"), new_tab).open("/cases")
    file = other.page.request.get(other.address + FILE)
    assert (file.status, file.headers["cache-control"]) == (404, "no-store")

    sign_out(tab)
    assert other.page.request.get(other.address + FILE).status == 403
    other.received.clear()
    button(other, "Next").click()
    expect(button(other, "Sign in")).to_be_visible()
    assert not saw_a_study(other)
    expect_signed_out(other)

    button(other, "Sign in").click()
    assert other.sets()


def test_the_sign_out_address_ends_it_too(tab, new_tab, server):
    copy = copy_of(sign_in(tab, server.provider, LISTED, "/"), new_tab)
    tab.page.goto(f"{tab.address}/auth/logout")
    expect_signed_out(copy)


def test_a_second_tab_joins_the_browsers_sign_in(tab, new_tab, server):
    """With one of its own, it would stay signed in when the first tab signs out."""
    tab.page.goto(f"{tab.address}/cases")
    expect(button(tab, "Sign in")).to_be_visible()
    first = sign_in(copy_of(tab, new_tab), server.provider, LISTED, "/")
    tab.page.context.add_cookies(first.page.context.cookies())
    button(tab, "Sign in").click()
    assert tab.sets()
    sign_out(first)
    expect_signed_out(tab)


@pytest.mark.parametrize("writable", [True, False], ids=["writable", "unwritable"])
def test_a_sign_out_outlasts_a_restart(new_tab, server, cache_copy, tmp_path, writable):
    port, file = free_port(), tmp_path / "sign-in.toml"
    address = f"http://{OTHER}:{port}"
    file.write_text(server.provider.sign_in_file(address, emails=["listed@example.org"]))
    if not writable:  # Root ignores chmod.
        (cache_copy / "sign-outs").touch()
    leaver, stayer = new_tab(address), new_tab(address)
    with serving(cache_copy, port, file):
        for tab in (leaver, stayer):
            tab.hosts.add(urlsplit(server.provider.url).netloc)
            sign_in(tab, server.provider, LISTED, "/")
        copy = copy_of(leaver, new_tab)
        sign_out(leaver)
        expect_signed_out(copy)
        assert stayer.open("/cases").sets()
        for tab in (leaver, stayer, copy):
            tab.page.goto("about:blank")
    with serving(cache_copy, port, file):
        expect_signed_out(copy)
        if writable:
            assert stayer.open("/cases").sets()


@pytest.mark.parametrize("path", ["/metadata", "/token"])
def test_while_the_provider_is_down_there_is_a_way_back(tab, server, path):
    server.provider.person, server.provider.down = LISTED, {path}
    tab.page.goto(f"{tab.address}/cases?dataset=tiles&backbone=grey")
    button(tab, "Sign in").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("sign-in service did not answer")
    server.provider.down.clear()
    tab.page.get_by_role("link", name="Back to the dashboard").click()
    button(tab, "Sign in").click()
    assert tab.sets()
    assert tab.query["backbone"] == "grey"


def test_the_sign_in_page_gets_its_fonts(tab):
    with tab.page.expect_response("**/*.woff2") as font:
        tab.page.goto(tab.address)
    assert font.value.status == 200
