"""HTTPS behind a real nginx, whose configuration is the example in docs/deployment.md."""

import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.provider import providing
from tests.browser.test_data import choose_zip, files_of
from tests.browser.test_sign_in import LISTED, button, expect_signed_out, sign_in, sign_out
from tests.cli.servers import PATIENCE, free_port, started
from tests.pipeline.builders import ROOT

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
pytestmark = pytest.mark.skipif(
    not NGINX and not os.environ.get("CI"), reason="nginx is not installed"
)
CERTIFICATE = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -days 1"


def documented_server(folder, public_port, port, basic_auth):
    manual = (ROOT / "docs/deployment.md").read_text(encoding="utf-8")
    [block] = re.findall(r"```nginx\n(.*?)```", manual, re.DOTALL)
    changes = {"listen 443": f"listen 127.0.0.1:{public_port}", ":8501": f":{port}"}
    for documented, actual in (changes | {"/etc/nginx": str(folder)}).items():
        assert documented in block
        block = block.replace(documented, actual)
    return block if basic_auth else re.sub(r".*auth_basic.*\n", "", block)


@contextmanager
def nginx(folder, public_port, port, basic_auth):
    assert NGINX, "CI needs nginx"
    outputs = ["-out", "uqcore-cert.pem", "-keyout", "uqcore-key.pem"]
    subprocess.run(["openssl", *CERTIFICATE.split(), *outputs], cwd=folder, check=True)
    (folder / "uqcore-users").write_text("kim:{PLAIN}password\n")
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{"
        f"access_log off; {paths} {documented_server(folder, public_port, port, basic_auth)}}}"
    )
    with subprocess.Popen([NGINX, "-e", "stderr", "-c", folder / "nginx.conf"]) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not is_listening(public_port):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            yield
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def serving(cache, port, *flags, base=""):
    serve = [sys.executable, "-m", "uqcore", "serve", "--cache", cache, "--port", port]
    return started([*serve, *flags], port, base=base)


def download_csv(tab):
    with tab.page.expect_download() as download:
        button(tab, "Download CSV").click()
    assert ".png" in download.value.path().read_text()


@pytest.mark.parametrize("base", ["", "/uqcore"], ids=["root", "path"])
def test_sign_in_where_nginx_adds_https(new_tab, cache_copy, tmp_path, base):
    public_port, port, file = free_port(), free_port(), tmp_path / "sign-in.toml"
    address = f"https://127.0.0.1:{public_port}{base}"
    # A hospital's directory lists many groups, and they all go into the cookies.
    person = LISTED | {"groups": [os.urandom(16).hex() for _ in range(60)]}
    with providing() as provider, nginx(tmp_path, public_port, port, basic_auth=False):
        file.write_text(provider.sign_in_file(address, emails=["listed@example.org"]))
        with serving(cache_copy, port, "--sign-in", file, base=base):
            tab = new_tab(address, ignore_https_errors=True)
            tab.hosts.add(urlsplit(provider.url).netloc)
            sign_in(tab, provider, person, "/cases?dataset=tiles&backbone=grey")
            assert tab.page.url.startswith(f"{address}/cases?")
            assert tab.sets() and tab.query["backbone"] == "grey"
            download_csv(tab)
            cookies = tab.page.context.cookies()
            assert {cookie["secure"] for cookie in cookies} == {True}
            sign_out(tab)
            tab.page.context.add_cookies(cookies)
            expect_signed_out(tab)


def test_nginx_signs_people_in_and_passes_an_upload(new_tab, cache_copy, tiles, tmp_path):
    public_port, port = free_port(), free_port()
    address = f"https://127.0.0.1:{public_port}/uqcore"
    with (
        nginx(tmp_path, public_port, port, basic_auth=True),
        serving(cache_copy, port, "--behind-proxy", address, "--allow-changes", base="/uqcore"),
    ):
        account = {"username": "kim", "password": "password"}
        tab = new_tab(address, ignore_https_errors=True, http_credentials=account).open("/cases")
        assert tab.sets()
        download_csv(tab)
        stranger = new_tab(address, ignore_https_errors=True)
        assert stranger.page.request.get(address).status == 401
        past_default_limit = {"padding.bin": os.urandom(2**21)}
        choose_zip(tab.open("/data"), "ward", files_of(tiles) | past_default_limit)
        expect(tab.named("classes-found")).to_be_visible()
