"""One model under a live α."""

from uqcore.dashboard.auth.visitors import require_shell
from uqcore.dashboard.components.live_panel import alpha_slider, panel
from uqcore.dashboard.controls.downloads import report_button
from uqcore.dashboard.controls.selection import choose_view
from uqcore.dashboard.state.prefetch import prefetch_next_views
from uqcore.dashboard.state.shared_studies import cached_payload
from uqcore.present.pages.explore import explore
from uqcore.present.wording import coverage_unit

require_shell()
view = choose_view()
alpha_slider(coverage_unit(view.info))
panel(cached_payload(explore, view), "explore", links=True)
report_button([view])
prefetch_next_views(view)
