"""Whether this tab's visitor may see anything, and the page for those who may not."""

import hashlib
import json
from collections.abc import Mapping

import streamlit as st

from uqcore.dashboard.auth.access import Access, Verdict
from uqcore.dashboard.components.text import heading, paragraph
from uqcore.errors import UserError
from uqcore.store.cache import Cache
from uqcore.store.sign_outs import is_signed_out, record_sign_out

_REFUSALS = {
    "unverified": "but the provider does not say that this e-mail address is verified",
    "unlisted": "who is not on this dashboard's list",
}


def verdict() -> Verdict | None:
    """The verdict on this tab's visitor."""
    return verdict_on(st.user.to_dict())


def verdict_on(claims: Mapping[str, object]) -> Verdict | None:
    """The verdict on a cookie's claims. None if the sign-in file has a fault: nobody gets in."""
    try:
        sign_in = Access.of().sign_in
    except UserError:
        return None
    if sign_in is None:
        return "allowed"
    return "signed out" if is_signed_out(Cache.at(), _sign_in_id(claims)) else sign_in.judge(claims)


def end_sign_in(claims: Mapping[str, object]) -> None:
    """Ends a sign-in for every tab and copy of its cookie. Streamlit only deletes the cookie."""
    if claims.get("is_logged_in"):
        record_sign_out(Cache.at(), _sign_in_id(claims))


def _sign_in_id(claims: Mapping[str, object]) -> str:
    """A hash that tells one sign-in from another of the same person. Each has its own nonce."""
    identity = [claims.get(name) for name in ("iss", "sub", "iat", "nonce")]
    return hashlib.sha256(json.dumps(identity).encode()).hexdigest()


def _sign_out() -> None:
    end_sign_in(st.user.to_dict())
    st.logout()


def show_refusal(why: Verdict | None) -> None:
    heading("uqcore")
    if why is None:
        paragraph("The sign-in file has a fault. Tell whoever runs this dashboard.", "warning")
    elif why == "signed out":
        paragraph("This dashboard shows patient images. Sign in to open it.")
        st.button("Sign in", type="primary", on_click=st.login)
    else:
        paragraph(
            f"You are signed in as {_name()}, {_REFUSALS[why]}. Ask whoever runs the dashboard to "
            f"add you. Your subject id is {st.user.get('sub')}.",
            "warning",
        )
        st.button("Sign out", on_click=_sign_out)


def offer_sign_out() -> None:
    if st.user.get("is_logged_in"):
        with st.container(horizontal=True, vertical_alignment="center"):
            paragraph(f"Signed in as {_name()}.", "note")
            st.button("Sign out", type="tertiary", on_click=_sign_out)


def require_shell() -> None:
    """Stops a page that was started by itself, which would skip the sign-in of app.py."""
    if "query" not in st.session_state:
        st.error("Start the dashboard with `uqcore serve`, or `streamlit run app.py`.")
        st.stop()


def _name() -> object:
    return st.user.get("email") or st.user.get("name") or st.user.get("sub")
