"""One model under a live α."""

from uqcore.dashboard.ahead import prepare_next
from uqcore.dashboard.library import drawn
from uqcore.dashboard.live import alpha_slider, panel
from uqcore.dashboard.report_button import report_button
from uqcore.dashboard.selection import choose_view
from uqcore.dashboard.visitors import stop_unless_let_in
from uqcore.present.explore import explore
from uqcore.present.wording import missable

stop_unless_let_in()
view = choose_view()
alpha_slider(missable(view.about))
panel(drawn(explore, view), "explore", links=True)
report_button([view])
prepare_next(view)
