"""One model under a live α."""

from uqcore.dashboard.auth.visitors import stop_unless_let_in
from uqcore.dashboard.components.live_panel import alpha_slider, panel
from uqcore.dashboard.controls.report_button import report_button
from uqcore.dashboard.controls.selection import choose_view
from uqcore.dashboard.state.prefetch import prepare_next
from uqcore.dashboard.state.shared_studies import drawn
from uqcore.present.pages.explore import explore
from uqcore.present.wording import coverage_unit

stop_unless_let_in()
view = choose_view()
alpha_slider(coverage_unit(view.info))
panel(drawn(explore, view), "explore", links=True)
report_button([view])
prepare_next(view)
