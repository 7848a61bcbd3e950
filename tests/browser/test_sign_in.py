import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.driving import PATHS
from tests.browser.provider import providing
from tests.cli.servers import OTHER, ask, free_port, started, visit

LISTED = {"sub": "1", "email": "Listed@example.org", "email_verified": True}


@pytest.fixture(scope="module")
def server(served_cache, tmp_path_factory):
    port, file = free_port(), tmp_path_factory.mktemp("sign-in") / "sign-in.toml"
    address = f"http://{OTHER}:{port}"
    with providing() as provider:

        def allow(*emails):
            file.write_text(provider.sign_in_file(address, emails=emails))

        allow("listed@example.org")
        serve = [sys.executable, "-m", "uqcore", "serve", "--cache", served_cache]
        with started([*serve, "--host", OTHER, "--port", port, "--sign-in", file], port, OTHER):
            yield SimpleNamespace(address=address, port=port, provider=provider, allow=allow)


@pytest.fixture
def tab(new_tab, server):
    server.allow("listed@example.org")
    tab = new_tab(server.address)
    tab.hosts.add(urlsplit(server.provider.url).netloc)
    return tab


def button(tab, name):
    return tab.page.get_by_role("button", name=name, exact=True)


def sign_in(tab, server, person, path):
    server.provider.person = person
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
    sign_in(tab, server, LISTED, "/cases?dataset=tiles&backbone=grey&alpha=0.2")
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
    assert ask(OTHER, server.port, urlsplit(download.value.url).path).status == 403

    server.allow("another@example.org")
    button(tab, "Next").click()
    expect(tab.page.get_by_role("alert")).to_contain_text("not on this dashboard's list")
    expect(tab.page.locator(".uq-card")).to_have_count(0)
    assert tab.page.request.get(download.value.url).status == 403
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
    sign_in(tab, server, person, "/cases")
    expect(tab.page.get_by_role("alert")).to_contain_text(why)
    assert not saw_a_study(tab)
