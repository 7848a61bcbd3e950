"""Two to four models under one live α."""

from uqcore.dashboard.auth.visitors import stop_unless_let_in
from uqcore.dashboard.components.live_panel import alpha_slider, panel
from uqcore.dashboard.controls.compared_models import with_rivals
from uqcore.dashboard.controls.guarantee import choose_positive_class
from uqcore.dashboard.controls.report_button import report_button
from uqcore.dashboard.controls.selection import choose_view
from uqcore.dashboard.state.prefetch import prepare_next
from uqcore.dashboard.state.shared_studies import drawn
from uqcore.present.pages.compare import comparison, disagreement
from uqcore.present.wording import coverage_unit

stop_unless_let_in()
view = choose_view()
views = with_rivals(view)
alpha = alpha_slider(coverage_unit(view.info))
panel(drawn(comparison, views), "comparison")
choose_positive_class(view)
panel(drawn(disagreement, views, alpha), "disagreement", links=True)
report_button(views)
prepare_next(view)
