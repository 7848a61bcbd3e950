"""Every backbone on every data set, and the paper's claims."""

import streamlit as st

from uqcore.dashboard.auth.visitors import require_shell
from uqcore.dashboard.components.live_panel import alpha_slider, panel
from uqcore.dashboard.controls.benchmark import choose_board
from uqcore.dashboard.state.shared_studies import cached_payload
from uqcore.present.pages.claims import claims
from uqcore.present.pages.leaderboard import grids, ranking

require_shell()
board, figure = choose_board()
alpha = alpha_slider("case")
with st.spinner("Reading every study"):
    tables = cached_payload(ranking, board, figure, alpha)
panel(tables, "ranking")
panel(cached_payload(grids, board), "grids")
panel(cached_payload(claims, board, alpha), "claims")
