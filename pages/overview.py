"""What a prediction set is, and a card for each data set."""

from uqcore.dashboard.auth.visitors import require_shell
from uqcore.dashboard.components.live_panel import alpha_slider, panel
from uqcore.dashboard.components.text import heading
from uqcore.dashboard.controls.dataset_cards import show_cards
from uqcore.dashboard.controls.selection import stored_files
from uqcore.dashboard.state import address
from uqcore.dashboard.state.prefetch import prefetch_next_views
from uqcore.dashboard.state.shared_studies import cached_payload, study_of
from uqcore.present.pages.overview import explanation
from uqcore.present.view import View
from uqcore.study.study_choice import recommended_file

require_shell()
files = sorted(stored_files(), key=lambda file: file.info.created)
names = list(dict.fromkeys(file.dataset for file in files))
best = {name: recommended_file([file for file in files if file.dataset == name]) for name in names}
example = study_of(best.get(address.get("dataset"), best[names[0]]))
view = View(example, example.recommended)

heading("How far can this model be trusted?")
panel(cached_payload(explanation, view), "explanation")
alpha_slider("case")
show_cards(list(best.values()), files)
prefetch_next_views(view)
