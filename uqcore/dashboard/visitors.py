"""Whether this tab's visitor may see anything, and the page for those who may not."""

import streamlit as st

from uqcore.dashboard.access import Access, Verdict
from uqcore.dashboard.notices import heading, notice
from uqcore.errors import UserError

_REFUSALS = {
    "unverified": "but the provider does not say that this e-mail address is verified",
    "unlisted": "who is not on this dashboard's list",
}


def verdict() -> Verdict | None:
    """None if the sign-in file has become unreadable, which lets nobody in."""
    try:
        sign_in = Access.of().sign_in
    except UserError:
        return None
    return sign_in.judge(st.user.to_dict()) if sign_in else "allowed"


def turn_away(why: Verdict | None) -> None:
    heading("uqcore")
    if why is None:
        notice("The sign-in file has a fault. Tell whoever runs this dashboard.", "warning")
    elif why == "signed out":
        notice("This dashboard shows patient images. Sign in to open it.")
        st.button("Sign in", type="primary", on_click=st.login)
    else:
        notice(
            f"You are signed in as {_name()}, {_REFUSALS[why]}. Ask whoever runs the dashboard to "
            f"add you. Your subject id is {st.user.get('sub')}.",
            "warning",
        )
        st.button("Sign out", on_click=st.logout)


def offer_sign_out() -> None:
    if st.user.get("is_logged_in"):
        with st.container(horizontal=True, vertical_alignment="center"):
            notice(f"Signed in as {_name()}.", "note")
            st.button("Sign out", type="tertiary", on_click=st.logout)


def stop_unless_let_in() -> None:
    """Each page starts with this. `streamlit run pages/cases.py` would otherwise skip app.py."""
    if "shown" not in st.session_state:
        st.error("Start the dashboard with `uqcore serve`, or `streamlit run app.py`.")
        st.stop()


def _name() -> object:
    return st.user.get("email") or st.user.get("name") or st.user.get("sub")
