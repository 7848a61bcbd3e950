"""Every held-out case, and any one of them in full."""

from functools import partial

from uqcore.dashboard import case_list
from uqcore.dashboard.library import drawn
from uqcore.dashboard.live import alpha_slider, panel
from uqcore.dashboard.selection import choose_view, other_backbones
from uqcore.present.cases import crosstab, gallery, one_case
from uqcore.study.cases import Cases

view = choose_view()
alpha = alpha_slider(view.about.unit)
wanted = case_list.choose_filter(view)
cases = Cases(view.sets, alpha)
rows = cases.find(wanted)
clicked = partial(case_list.follow_click, view)

if (row := case_list.opened_case(view)) is not None:
    case_list.case_buttons(rows, row)
    panel(drawn(one_case, [view, *other_backbones(view)], row), "case")
else:
    panel(drawn(crosstab, view, alpha), "crosstab", clicked)
    panel(drawn(gallery, view, case_list.page_of(cases, rows, wanted)), "cases", clicked)
