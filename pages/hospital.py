"""A study at another site, before and after recalibrating there, under one live α."""

import streamlit as st

from uqcore.dashboard.auth.visitors import stop_unless_let_in
from uqcore.dashboard.components.live_panel import alpha_slider, panel
from uqcore.dashboard.controls.guarantee import choose_guarantee
from uqcore.dashboard.controls.report_button import report_button
from uqcore.dashboard.controls.selection import (
    choose_dataset,
    choose_model,
    choose_rule,
    control_row,
    mark_if_synthetic,
    stored_files,
)
from uqcore.dashboard.state import address
from uqcore.dashboard.state.shared_studies import drawn, study_of
from uqcore.present.pages.explore import cautions
from uqcore.present.pages.new_hospital import each_site, how_to_validate, new_hospital
from uqcore.present.view import View
from uqcore.present.wording import coverage_unit
from uqcore.study.external.shift import home_file, is_validation, sister_sites

stop_unless_let_in()
files = stored_files()
validations = [file for file in files if is_validation(file.info)]
if not validations:
    names = [file.dataset for file in files]
    example = address.recall("dataset") if address.recall("dataset") in names else names[0]
    panel(how_to_validate(example), "how-to")
else:
    selected, row = address.recall("dataset"), control_row()
    its_sites = (file.dataset for file in validations if file.info.origin["study"] == selected)
    file, calibration = choose_model(row, choose_dataset(row, validations, next(its_sites, "")))
    view = View(study_of(file), calibration, choose_rule(row, file))
    view = choose_guarantee(row, view)
    mark_if_synthetic(view.info)
    alpha_slider(coverage_unit(view.info))
    with st.spinner("Recalibrating on draws of local cases"):
        shift = drawn(new_hospital, view, home_file(view.study))
    panel(shift, "hospital")
    if len(sites := sister_sites(file, validations)) > 1:
        views = [View(study_of(site), calibration, view.set_options) for site in sites]
        panel(drawn(each_site, views), "sites")
    panel(cautions(view.info), "cautions")
    report_button([view])
    if selected != file.dataset and any(stored.dataset == selected for stored in files):
        address.leave_unchanged()  # The other pages go on with the data set that was selected.
