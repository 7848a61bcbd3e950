import time

import pytest

from uqcore.dashboard.auth.access import Access, SignIn
from uqcore.errors import UserError

FILE = """
[auth]
redirect_uri = "https://ward.invalid/uq/oauth2callback"
cookie_secret = "0123456789abcdef0123456789abcdef"
client_id = "id"
client_secret = "secret"
server_metadata_url = "https://provider.invalid"
[allowed]
emails = ["Kim@example.org"]
subjects = ["s-7"]
"""


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "sign-in.toml").write_text(FILE)
    return path


@pytest.mark.parametrize(
    ("claims", "verdict"),
    [
        ({}, "allowed"),
        ({"email": "KIM@EXAMPLE.ORG", "email_verified": "true"}, "allowed"),
        ({"sub": "s-7", "email": None, "email_verified": None}, "allowed"),
        ({"email_verified": False}, "unverified"),
        ({"email_verified": "false"}, "unverified"),
        ({"email_verified": None}, "unverified"),
        ({"email": "kim@example.org.invalid"}, "unlisted"),
        ({"email": "\N{KELVIN SIGN}im@example.org"}, "unlisted"),
        ({"email": "s-7"}, "unlisted"),
        ({"sub": "s-7", "is_logged_in": False}, "signed out"),
        ({"iat": time.time() - 13 * 3600}, "signed out"),
    ],
)
def test_only_a_listed_subject_or_verified_address_gets_in(file, claims, verdict):
    usual = {"is_logged_in": True, "iat": time.time(), "sub": "s-1"}
    usual |= {"email": "kim@example.org", "email_verified": True}
    assert SignIn.read(file).judge(usual | claims) == verdict


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("[auth]", "[auth", "not TOML"),
        ("[auth]", "auth = 1\n[other]", "redirect_uri under"),
        ("client_id", "clientid", "client_id"),
        ("0123456789abcdef", "x", "cookie_secret"),
        ("/oauth2callback", "", "redirect_uri such as"),
        ("https://ward", "ward", "redirect_uri such as"),
        ('["Kim@example.org"]', '"Kim@example.org"', "needs lists"),
        ("[allowed]", "[alowed]", "lets nobody in"),
    ],
)
def test_a_fault_in_the_file_is_named(file, old, new, named):
    file.write_text(FILE.replace(old, new))
    with pytest.raises(UserError, match=named):
        SignIn.read(file)


def test_one_guard_gives_the_address_and_two_are_refused(file):
    variables = {"UQCORE_SIGN_IN": str(file)}
    assert Access.of(variables).url == "https://ward.invalid/uq"
    with pytest.raises(UserError, match="not both"):
        Access.of(variables | {"UQCORE_BEHIND_PROXY": "https://ward.invalid"})
