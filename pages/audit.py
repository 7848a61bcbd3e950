"""One study's verdict, and the faults of its data."""

import streamlit as st

from uqcore.dashboard.auth.visitors import require_shell
from uqcore.dashboard.components.live_panel import panel
from uqcore.dashboard.controls.downloads import review_buttons
from uqcore.dashboard.controls.selection import (
    choose_backbone,
    choose_dataset,
    control_row,
    stored_files,
)
from uqcore.dashboard.state.shared_studies import cached_payload, study_of
from uqcore.present.audit.sections import verdict_blocks
from uqcore.present.audit.verdict import verdict_of
from uqcore.present.pages.audit import checks_at_a_glance, problems, the_rest
from uqcore.present.view import View
from uqcore.stats.conformal.curves import DEFAULT_ALPHA
from uqcore.study.audit.auditing import audit

require_shell()
files = stored_files()
with control_row("controls-audit"):
    study = study_of(choose_backbone(choose_dataset(files)))
view = View(study, study.recommended, alpha=DEFAULT_ALPHA)
with st.spinner("Checking every image, once. A large data set takes a minute or two."):
    found = audit(study)
verdict = verdict_of(study, found, files)
panel([*verdict_blocks(verdict), checks_at_a_glance(found)], "verdict")
panel(cached_payload(problems, view, found, verdict.doubts), "problems", links=True)
review_buttons(study, found)
panel(the_rest(study, found), "rest")
