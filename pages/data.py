"""What the cache holds, and adding to it."""

import streamlit as st

from uqcore.dashboard.auth.permissions import why_read_only
from uqcore.dashboard.auth.visitors import stop_unless_let_in
from uqcore.dashboard.components.notices import heading, notice
from uqcore.dashboard.data_page.add_form import add_form
from uqcore.dashboard.data_page.progress import show_endings
from uqcore.dashboard.data_page.study_list import show_holdings
from uqcore.dashboard.state.shared_studies import current_cache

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
