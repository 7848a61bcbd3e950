"""The settings that no flag, variable or file of Streamlit's may undo."""

import secrets
from collections.abc import Mapping
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

import streamlit as st
from starlette.middleware import Middleware
from streamlit import config, net_util

import uqcore
from uqcore.dashboard.auth.access import LOCAL_NAMES, Access
from uqcore.dashboard.auth.gate import Gate
from uqcore.dashboard.auth.permissions import is_writable
from uqcore.dashboard.auth.sign_in_routes import SignInRoutes
from uqcore.errors import UserError
from uqcore.store.cache import Cache
from uqcore.store.jobs import remove_abandoned_staging
from uqcore.store.sign_outs import sign_outs_folder


def prepare_server() -> tuple[list[Middleware], Mapping[str, Any] | None]:
    """Forces the settings, and returns the middleware and the secrets for `st.App`."""
    try:
        access, cache = Access.of(), Cache.at()
    except UserError as error:
        raise SystemExit(f"Error: {error}") from None
    # A connection from a page of another origin makes Streamlit ask an outside service for this
    # machine's address, to compare the two. No setting stops that, short of allowing every origin.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    _force_settings(access)
    config.on_config_parsed(lambda: _force_settings(access), force_connect=True)
    remove_abandoned_staging(cache)
    _import_ahead()
    middleware = [Middleware(Gate, access=access)]
    if not access.sign_in:
        return middleware, None
    auth = dict(access.sign_in.auth)
    if not is_writable(sign_outs_folder(cache)):
        # Sign-outs will be forgotten at a restart, so no cookie may outlive this process.
        auth["cookie_secret"] = f"{auth['cookie_secret']}{secrets.token_hex()}"
    middleware.append(Middleware(SignInRoutes, url=access.url))
    return middleware, {"auth": auth}


def _import_ahead() -> None:
    """Loads what is otherwise loaded on first use, before the pages' threads start.

    Two threads that enter one package at different modules can deadlock, which fails an import.
    """
    for name in dir(uqcore):
        getattr(uqcore, name)
    for module in ("filelock", "scipy.sparse.csgraph", "scipy.special"):
        import_module(module)


def _force_settings(access: Access) -> None:
    settings: dict[str, object] = {
        "browser.gatherUsageStats": False,
        # Streamlit's list lets its cloud's pages steer a framed app, and is slow to check.
        "client.allowedOrigins": [],
        "server.enableCORS": True,
        "server.enableXsrfProtection": True,
        "server.allowedHosts": [*LOCAL_NAMES],
    }
    if access.url:
        public = urlsplit(access.url)
        # A proxy may send the name by which it reaches us, in place of the visitor's.
        hosts = filter(None, (public.hostname, st.get_option("server.address")))
        settings["server.allowedHosts"] = [*LOCAL_NAMES, *hosts]
        settings["server.corsAllowedOrigins"] = [f"{public.scheme}://{public.netloc}"]
        settings["server.baseUrlPath"] = public.path.strip("/")
    for name, value in settings.items():
        config.set_option(name, value)
