"""Two to four models under one live α."""

from uqcore.dashboard.ahead import prepare_next
from uqcore.dashboard.guarantee import choose_positive_class
from uqcore.dashboard.library import drawn
from uqcore.dashboard.live import alpha_slider, panel
from uqcore.dashboard.report_button import report_button
from uqcore.dashboard.rivals import with_rivals
from uqcore.dashboard.selection import choose_view
from uqcore.dashboard.visitors import stop_unless_let_in
from uqcore.present.compare import comparison
from uqcore.present.disagreements import disagreement
from uqcore.present.wording import missable

stop_unless_let_in()
view = choose_view()
views = with_rivals(view)
alpha = alpha_slider(missable(view.about))
panel(drawn(comparison, views), "comparison")
choose_positive_class(view)
panel(drawn(disagreement, views, alpha), "disagreement", links=True)
report_button(views)
prepare_next(view)
