"""Every backbone on every data set, and the paper's claims."""

import streamlit as st

from uqcore.dashboard.boards import choose_board
from uqcore.dashboard.library import drawn
from uqcore.dashboard.live import alpha_slider, panel
from uqcore.dashboard.visitors import stop_unless_let_in
from uqcore.present.claims import claims
from uqcore.present.leaderboard import grids, ranking

stop_unless_let_in()
board, figure = choose_board()
alpha = alpha_slider("case")
with st.spinner("Reading every study"):
    tables = drawn(ranking, board, figure, alpha)
panel(tables, "ranking")
panel(drawn(grids, board), "grids")
panel(drawn(claims, board, alpha), "claims")
