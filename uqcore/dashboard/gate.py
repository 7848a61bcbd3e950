"""What every request passes before Streamlit sees it, however the server was started."""

import json
import re
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.auth_util import get_cookie_with_chunks
from streamlit.web.server.server_util import AUTH_COOKIE_NAME
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value

from uqcore.dashboard.access import CALLBACK, Access, SignIn
from uqcore.errors import UserError

_HEADERS = {
    # The browser itself then refuses to ask another host for anything.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
}
_FILE_ROUTES = ("/media/", "/_stcore/upload_file/")
"""Downloads and uploads, which never pass through a page and its check."""
_LINK_COOKIE = "uqcore_link"
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class Gate:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._base = urlsplit(access.url).path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == f"{self._base}/_stcore/health":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if why := self._why_refused(request):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": 1008})
            return await PlainTextResponse(why, 403)(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                self._keep_link(request, headers)
            await send(message)

        return await self._app(scope, receive, send_with_headers)

    def _why_refused(self, request: HTTPConnection) -> str:
        # Under another ASGI server, Streamlit's setting says nothing of the real address.
        reached, _ = request.scope.get("server") or (None, None)
        for address in (st.get_option("server.address"), reached):
            if why := self._access.why_closed(address):
                return why
        if _host_of(request) not in st.get_option("server.allowedHosts"):  # DNS rebinding.
            return (
                f"Open the dashboard at {self._access.url}."
                if self._access.url
                else "This dashboard answers only as 127.0.0.1 or localhost. To share it under "
                "another name, see --sign-in and --behind-proxy in docs/deployment.md."
            )
        for_files = any(route in request.scope["path"] for route in _FILE_ROUTES)
        if self._access.sign_in and for_files and not _is_allowed(request, self._access.sign_in):
            return "Sign in first."
        return ""

    def _keep_link(self, request: HTTPConnection, headers: MutableHeaders) -> None:
        """Streamlit ends a sign-in on the first page, which would lose a colleague's link."""
        path, options = request.scope["path"], "Path=/; HttpOnly; SameSite=Lax"
        if path == f"{self._base}/auth/login":
            page = urlsplit(request.headers.get("referer", ""))._replace(scheme="", netloc="")
            link = quote(page.geturl(), safe="")
            headers.append("Set-Cookie", f"{_LINK_COOKIE}={link}; Max-Age=900; {options}")
        elif path == self._base + CALLBACK:
            link = unquote(request.cookies.get(_LINK_COOKIE, ""))
            if _OWN_PATH.fullmatch(link):
                headers["Location"] = link
            headers.append("Set-Cookie", f"{_LINK_COOKIE}=; Max-Age=0; {options}")


def _host_of(request: HTTPConnection) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{request.headers.get('host', '')}").hostname
    return None


def _is_allowed(request: HTTPConnection, at_start: SignIn) -> bool:
    def unsigned(name: str) -> bytes | None:
        value = request.cookies.get(name, "").encode()
        return decode_signed_value(at_start.auth["cookie_secret"], name, value)

    claims: dict[str, Any] = json.loads(get_cookie_with_chunks(unsigned, AUTH_COOKIE_NAME) or "{}")
    with suppress(UserError):
        now = Access.of().sign_in
        return now is not None and now.judge(claims) == "allowed"
    return False
