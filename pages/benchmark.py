"""Every backbone on every data set, and the paper's claims."""

import streamlit as st

from uqcore.dashboard.auth.visitors import stop_unless_let_in
from uqcore.dashboard.components.live_panel import alpha_slider, panel
from uqcore.dashboard.controls.benchmark import choose_board
from uqcore.dashboard.state.shared_studies import drawn
from uqcore.present.pages.claims import claims
from uqcore.present.pages.leaderboard import grids, ranking

stop_unless_let_in()
board, figure = choose_board()
alpha = alpha_slider("case")
with st.spinner("Reading every study"):
    tables = drawn(ranking, board, figure, alpha)
panel(tables, "ranking")
panel(drawn(grids, board), "grids")
panel(drawn(claims, board, alpha), "claims")
