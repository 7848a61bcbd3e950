"""Who may open the dashboard: this machine, people who sign in, or whoever a proxy lets through."""

import os
import time
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from uqcore.errors import UserError

SIGN_IN_VARIABLE = "UQCORE_SIGN_IN"
PROXY_VARIABLE = "UQCORE_BEHIND_PROXY"
LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")
CALLBACK = "/oauth2callback"
SIGN_IN_HOURS = 12
"""Streamlit's cookie lasts 30 days, and would outlive a closed account by as long."""
_PROVIDER_KEYS = (
    "redirect_uri",
    "cookie_secret",
    "client_id",
    "client_secret",
    "server_metadata_url",
)
_MIN_SECRET_LENGTH = 32

Verdict = Literal["allowed", "signed out", "unverified", "unlisted"]


@dataclass(frozen=True)
class SignIn:
    """The sign-in file: the identity provider, and who is allowed in."""

    auth: Mapping[str, object]
    """The [auth] table, which is passed on to Streamlit."""
    emails: frozenset[str]
    subjects: frozenset[str]

    @classmethod
    def read(cls, path: Path) -> Self:
        def file_error(cause: str) -> UserError:
            return UserError(f"The sign-in file {path} {cause}. See docs/deployment.md.")

        try:
            document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise file_error(f"cannot be read: {error.strerror}") from error
        except ValueError as error:
            raise file_error(f"is not TOML: {error}") from error
        auth, allowed = (
            section if isinstance(section := document.get(name), dict) else {}
            for name in ("auth", "allowed")
        )
        for key in _PROVIDER_KEYS:
            if not (isinstance(auth.get(key), str) and auth[key]):
                raise file_error(f"needs {key} under [auth]")
        if len(auth["cookie_secret"]) < _MIN_SECRET_LENGTH:
            raise file_error(
                f"needs a random cookie_secret of {_MIN_SECRET_LENGTH} characters or more"
            )
        if not (_is_web_address(auth["redirect_uri"]) and auth["redirect_uri"].endswith(CALLBACK)):
            raise file_error(f"needs a redirect_uri such as https://uqcore.example.org{CALLBACK}")
        emails, subjects = allowed.get("emails", []), allowed.get("subjects", [])
        for names in (emails, subjects):
            if not (isinstance(names, list) and all(isinstance(n, str) and n for n in names)):
                raise file_error(
                    'needs lists under [allowed], such as emails = ["name@example.org"]'
                )
        if not emails and not subjects:
            raise file_error("lets nobody in: list emails or subjects under [allowed]")
        return cls(auth, frozenset(map(_lower_ascii, emails)), frozenset(subjects))

    def judge(self, claims: Mapping[str, Any]) -> Verdict:
        """The verdict on the claims of the provider's ID token, as Streamlit keeps them."""
        expired = time.time() - claims.get("iat", 0) > SIGN_IN_HOURS * 3600
        if claims.get("is_logged_in") is not True or expired:
            return "signed out"
        if claims.get("sub") in self.subjects:
            return "allowed"
        # Many providers let anyone type any address. Some write their yes as text.
        if claims.get("email_verified") not in (True, "true"):
            return "unverified"
        return "allowed" if _lower_ascii(str(claims.get("email"))) in self.emails else "unlisted"


@dataclass(frozen=True)
class Access:
    """How the dashboard is guarded. With neither field, it is for this machine only."""

    sign_in: SignIn | None = None
    proxy: str = ""
    """The address that visitors type, where a proxy signs them in."""

    @classmethod
    def of(cls, environment: Mapping[str, str] = os.environ) -> Self:
        """From the environment. The file is read each time, so a new list needs no restart."""
        file, proxy = environment.get(SIGN_IN_VARIABLE), environment.get(PROXY_VARIABLE, "")
        if file and proxy:
            raise UserError(
                "Give --sign-in or --behind-proxy, not both. With a proxy that only adds HTTPS, "
                "give --sign-in."
            )
        if proxy and not _is_web_address(proxy):
            raise UserError(
                "--behind-proxy takes the address that visitors type, such as "
                f"https://uqcore.example.org, and not '{proxy}'."
            )
        return cls(SignIn.read(Path(file).expanduser()) if file else None, proxy.rstrip("/"))

    @property
    def url(self) -> str:
        """Where colleagues find the dashboard. Empty if it is for this machine only."""
        redirect = str(self.sign_in.auth["redirect_uri"]) if self.sign_in else ""
        return redirect.removesuffix(CALLBACK) or self.proxy

    def refusal_reason(self, address: str | None) -> str:
        """Why a server on this address may show nothing, or empty. None is every address."""
        if self.url or address in LOCAL_NAMES:
            return ""
        return (
            f"On {address or 'every address'}, others could open the dashboard and its patient "
            "images. Give `uqcore serve` either --sign-in FILE or, if a proxy signs people in, "
            "--behind-proxy URL. See docs/deployment.md."
        )


def _is_web_address(url: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and not parts.query
    return False


def _lower_ascii(email: str) -> str:
    """Lower case for ASCII only: the Kelvin sign's is k, and its owner is somebody else."""
    return email.strip().encode(errors="replace").lower().decode()
