"""Every held-out case, and any one of them in full."""

from uqcore.dashboard import case_list
from uqcore.dashboard.ahead import prepare_next
from uqcore.dashboard.library import drawn, found_cases
from uqcore.dashboard.live import alpha_slider, panel
from uqcore.dashboard.selection import choose_view, other_backbones
from uqcore.dashboard.visitors import stop_unless_let_in
from uqcore.present.cases import one_case
from uqcore.present.wording import missable

stop_unless_let_in()
view = choose_view()
alpha = alpha_slider(missable(view.about))
wanted = case_list.choose_filter(view)
rows = found_cases(view, alpha, wanted)

if (row := case_list.opened_case(view)) is not None:
    case_list.case_buttons(rows, row)
    panel(drawn(one_case, [view, *other_backbones(view)], row), "case")
else:
    case_list.list_cases(view, alpha, rows, wanted)
prepare_next(view)
