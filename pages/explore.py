"""One model under a live α."""

from uqcore.dashboard.library import drawn
from uqcore.dashboard.live import alpha_slider, panel
from uqcore.dashboard.selection import choose_view
from uqcore.present.explore import explore

view = choose_view()
alpha_slider(view.about.unit)
panel(drawn(explore, view), "explore")
