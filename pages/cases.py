"""Every held-out case, and any one of them in full."""

from uqcore.dashboard import case_list, memory
from uqcore.dashboard.ahead import prepare_next
from uqcore.dashboard.library import drawn
from uqcore.dashboard.live import alpha_slider, panel
from uqcore.dashboard.rivals import with_rivals
from uqcore.dashboard.selection import choose_view, other_backbones
from uqcore.dashboard.visitors import stop_unless_let_in
from uqcore.present.cases import one_case
from uqcore.present.wording import missable

stop_unless_let_in()
view = choose_view()
views = with_rivals(view) if memory.recall("differ") else [view]
alpha = alpha_slider(missable(view.about))
row = case_list.opened_case(view)
# On a phone the filters would push an open case off the screen.
wanted = case_list.choose_filter(views, with_controls=row is None)

if row is None:
    case_list.list_cases(views, alpha, wanted)
else:
    case_list.step_between_cases(views, alpha, wanted, row)
    panel(drawn(one_case, [view, *(views[1:] or other_backbones(view))], row), "case")
prepare_next(view)
