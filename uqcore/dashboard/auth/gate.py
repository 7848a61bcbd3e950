"""ASGI middleware that checks each request's address and host, however the server was started."""

from contextlib import suppress
from urllib.parse import urlsplit

import streamlit as st
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from uqcore.dashboard.auth.access import Access

_HEADERS = {
    # The browser itself then refuses to ask another host for anything.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
}


class Gate:
    """Refuses requests at a forbidden address or host, and adds security headers to the rest."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access
        self._base = urlsplit(access.url).path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or scope["path"] == f"{self._base}/_stcore/health":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        if reason := self._refusal_reason(request):
            if scope["type"] == "websocket":
                return await send({"type": "websocket.close", "code": 1008})
            return await PlainTextResponse(reason, 403)(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        return await self._app(scope, receive, send_with_headers)

    def _refusal_reason(self, request: HTTPConnection) -> str:
        # Under another ASGI server, Streamlit's setting says nothing of the real address.
        bound_address, _ = request.scope.get("server") or (None, None)
        for address in (st.get_option("server.address"), bound_address):
            if reason := self._access.refusal_reason(address):
                return reason
        if _host_of(request) not in st.get_option("server.allowedHosts"):  # DNS rebinding.
            return (
                f"Open the dashboard at {self._access.url}."
                if self._access.url
                else "This dashboard answers only as 127.0.0.1 or localhost. To share it under "
                "another name, see --sign-in and --behind-proxy in docs/deployment.md."
            )
        return ""


def _host_of(request: HTTPConnection) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{request.headers.get('host', '')}").hostname
    return None
