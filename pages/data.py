"""What the cache holds, and adding to it."""

import streamlit as st

from uqcore.dashboard.adding import add_form
from uqcore.dashboard.holdings import show_holdings
from uqcore.dashboard.library import current_cache
from uqcore.dashboard.notices import heading, notice
from uqcore.dashboard.permissions import why_read_only
from uqcore.dashboard.progress import show_endings
from uqcore.dashboard.visitors import stop_unless_let_in

stop_unless_let_in()
cache = current_cache()
read_only = why_read_only(cache)

if read_only:
    notice(read_only, "remark")
else:
    with st.container():
        show_endings(cache)
    heading("Add a data set")
    with st.container(border=True):
        add_form(cache)

heading("Stored data sets")
show_holdings(cache, may_change=not read_only)
