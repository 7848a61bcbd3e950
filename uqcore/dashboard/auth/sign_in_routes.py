"""Middleware for a dashboard with sign-in: it guards files, and completes Streamlit's routes."""

import json
import re
from html import escape
from urllib.parse import quote, unquote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.auth_util import get_cookie_with_chunks
from streamlit.web.server.server_util import AUTH_COOKIE_NAME, get_cookie_secret
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value

from uqcore.dashboard.auth.access import CALLBACK
from uqcore.dashboard.auth.visitors import end_sign_in, verdict_on

_LOGIN = "/auth/login"
_FILE_ROUTES = ("/media/", "/_stcore/upload_file/")
"""Downloads and uploads, which never pass through a page and its check."""
_LINK_COOKIE = "uqcore_link"
_LINK_OPTIONS = "Path=/; HttpOnly; SameSite=Lax"
_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")
_FAILURE_PAGE = """<!doctype html>
<html lang="en"><title>uqcore</title><meta name="viewport" content="width=device-width">
<body style="font: 1rem/1.5 system-ui; max-width: 36rem; margin: 4rem auto; padding: 1rem">
<h1>You are not signed in</h1>
<p role="alert">The sign-in service did not answer as it should. Try again in a few minutes.
If this goes on, tell whoever runs the dashboard: its log has the cause.</p>
<p><a href="{link}">Back to the dashboard</a></p>"""


class SignInRoutes:
    def __init__(self, app: ASGIApp, url: str) -> None:
        self._app, self._base = app, urlsplit(url).path
        self._is_https = urlsplit(url).scheme == "https"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, route = HTTPConnection(scope), scope["path"].removeprefix(self._base)
        # Streamlit's fonts lie in /static/media/.
        is_file = any(part in route for part in _FILE_ROUTES) and not route.startswith("/static/")
        if is_file and verdict_on(_claims(request)) != "allowed":
            return await PlainTextResponse("Sign in first.", 403)(scope, receive, send)
        if route == _LOGIN and verdict_on(_claims(request)) == "allowed":
            # Another tab has signed in. A second sign-in would end that tab's.
            return await RedirectResponse(self._link(request, route), 302)(scope, receive, send)
        failure: Response | None = None

        async def send_amended(message: Message) -> None:
            nonlocal failure
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                if is_file:
                    headers["Cache-Control"] = "no-store"
                self._amend(request, route, headers)
                if _has_failed(request, route, message["status"], headers):
                    page = _FAILURE_PAGE.format(link=escape(self._link(request, route)))
                    failure = HTMLResponse(page, 503)
                    await failure(scope, receive, send)
            if failure is None:
                await send(message)

        return await self._app(scope, receive, send_amended)

    def _amend(self, request: HTTPConnection, route: str, headers: MutableHeaders) -> None:
        if _new_auth_cookies(headers):  # The one that is deleted or replaced must stop working.
            end_sign_in(_claims(request))
        # Streamlit ends a sign-in on the first page, which would lose a colleague's link.
        if route == _LOGIN:
            link = quote(self._link(request, route), safe="")
            headers.append("Set-Cookie", f"{_LINK_COOKIE}={link}; Max-Age=900; {_LINK_OPTIONS}")
        elif route == CALLBACK:
            headers["Location"] = self._link(request, route)
            headers.append("Set-Cookie", f"{_LINK_COOKIE}=; Max-Age=0; {_LINK_OPTIONS}")
        if self._is_https:  # Or a browser would also send the cookies to http://, unencrypted.
            cookies = headers.getlist("Set-Cookie")
            del headers["Set-Cookie"]
            for cookie in cookies:
                headers.append("Set-Cookie", f"{cookie}; Secure")

    def _link(self, request: HTTPConnection, route: str) -> str:
        """The page of this dashboard from which the sign-in began, or else its first page."""
        if route == _LOGIN:
            referrer = urlsplit(request.headers.get("referer", ""))
            link = referrer._replace(scheme="", netloc="").geturl()
        else:
            link = unquote(request.cookies.get(_LINK_COOKIE, ""))
        return link if _LOCAL_PATH.fullmatch(link) else f"{self._base}/"


def _claims(request: HTTPConnection) -> dict[str, object]:
    """The ID token's claims in a request's cookie. Empty if it has none that we signed."""

    def unsigned(name: str) -> bytes | None:
        return decode_signed_value(
            get_cookie_secret(), name, request.cookies.get(name, "").encode()
        )

    return dict(json.loads(get_cookie_with_chunks(unsigned, AUTH_COOKIE_NAME) or "{}"))


def _new_auth_cookies(headers: MutableHeaders) -> list[str]:
    cookies = headers.getlist("Set-Cookie")
    return [cookie for cookie in cookies if cookie.startswith(f"{AUTH_COOKIE_NAME}=")]


def _has_failed(request: HTTPConnection, route: str, status: int, headers: MutableHeaders) -> bool:
    """Whether Streamlit could not reach the provider, at the start of a sign-in or at its end."""
    if route == CALLBACK and (cookies := _new_auth_cookies(headers)):
        return "code" in request.query_params and all("Max-Age=0;" in each for each in cookies)
    return route == _LOGIN and status >= 400
