"""What the cache holds, and adding to it."""

import streamlit as st

from uqcore.dashboard.auth.permissions import why_read_only
from uqcore.dashboard.auth.visitors import require_shell
from uqcore.dashboard.components.text import heading, paragraph
from uqcore.dashboard.data_page.add_form import add_form
from uqcore.dashboard.data_page.progress import show_ended_runs
from uqcore.dashboard.data_page.study_list import show_datasets
from uqcore.store.cache import Cache

require_shell()
cache = Cache.at()
read_only = why_read_only(cache)

if read_only:
    paragraph(read_only, "remark")
else:
    with st.container():
        show_ended_runs(cache)
    heading("Add a data set")
    with st.container(border=True):
        add_form(cache)

heading("Stored data sets")
show_datasets(cache, may_change=not read_only)
