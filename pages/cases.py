"""Every held-out case, and any one of them in full."""

from uqcore.dashboard.auth.visitors import stop_unless_let_in
from uqcore.dashboard.components.live_panel import alpha_slider, panel
from uqcore.dashboard.controls import case_filters
from uqcore.dashboard.controls.compared_models import with_rivals
from uqcore.dashboard.controls.selection import choose_view, other_backbones
from uqcore.dashboard.state import address
from uqcore.dashboard.state.prefetch import prepare_next
from uqcore.dashboard.state.shared_studies import drawn
from uqcore.present.pages.cases import one_case
from uqcore.present.wording import coverage_unit

stop_unless_let_in()
view = choose_view()
views = with_rivals(view) if address.recall("differ") else [view]
alpha = alpha_slider(coverage_unit(view.info))
row = case_filters.opened_case(view)
# On a phone the filters would push an open case off the screen.
wanted = case_filters.choose_filter(views, with_controls=row is None)

if row is None:
    case_filters.list_cases(views, alpha, wanted)
else:
    case_filters.step_between_cases(views, alpha, wanted, row)
    panel(drawn(one_case, [view, *(views[1:] or other_backbones(view))], row), "case")
prepare_next(view)
