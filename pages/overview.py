"""What a prediction set is, and a card for each data set."""

import streamlit as st

from uqcore.dashboard import memory
from uqcore.dashboard.ahead import prepare_next
from uqcore.dashboard.library import drawn, study_of
from uqcore.dashboard.live import alpha_slider, panel
from uqcore.dashboard.selection import OF_ONE_DATASET, page_file, stored_files
from uqcore.dashboard.visitors import stop_unless_let_in
from uqcore.present.overview import dataset_card, explanation
from uqcore.present.view import View
from uqcore.study.study import comparable, recommended_file

COLUMNS = 2

stop_unless_let_in()
files = sorted(stored_files(), key=lambda file: file.about.created)
names = list(dict.fromkeys(file.dataset for file in files))
best = {name: recommended_file([file for file in files if file.dataset == name]) for name in names}
example = study_of(best.get(memory.recall("dataset"), best[names[0]]))
view = View(example, example.recommended)

st.subheader("How far can this model be trusted?", anchor=False)
panel(drawn(explanation, view), "explanation")
alpha_slider("case")

for place, (name, file) in enumerate(best.items()):
    if place % COLUMNS == 0:
        columns = st.columns(COLUMNS)
    with columns[place % COLUMNS].container(border=True, height="stretch"):
        study = study_of(file)
        card = drawn(dataset_card, View(study, study.recommended), comparable(file, files))
        panel(card, f"card-{place}")
        buttons = st.container(horizontal=True)
        for page, label in (("explore", "Explore"), ("cases", "Browse cases")):
            if buttons.button(label, key=f"{page}-{place}"):
                memory.forget(*OF_ONE_DATASET)
                memory.remember("dataset", name)
                st.switch_page(page_file(page))
prepare_next(view)
