"""One image of the user's own, under a live α."""

import streamlit as st

from uqcore.dashboard.auth.visitors import stop_unless_let_in
from uqcore.dashboard.components.errors import shown_in_place
from uqcore.dashboard.components.live_panel import STATIC, alpha_slider, panel
from uqcore.dashboard.components.notices import notice
from uqcore.dashboard.controls.selection import choose_view
from uqcore.dashboard.controls.uploads import assess, choose_image, choose_second, pick_example
from uqcore.dashboard.state.shared_studies import drawn
from uqcore.present.pages.upload import examples, opinions
from uqcore.present.wording import coverage_unit

stop_unless_let_in()
st.html(STATIC / "upload.css")
view = choose_view()
if not view.info.model:
    notice("This study was imported, so it can answer only for its own images.", "remark")
row = st.container(horizontal=True, key="upload-row")
with row:
    image = choose_image(view.study)
second = choose_second(row, view.study)
panel(drawn(examples, view, image is not None), "examples", pick_example)
assessment = None
with st.container(key="reading"), shown_in_place():
    if image:
        assessment = assess(image, view, second)
if assessment:
    alpha_slider(coverage_unit(view.info))
    # Not through `drawn`, whose cache is shared by all tabs and outlives this one.
    panel(opinions(assessment), "opinions", subject=assessment.image)
