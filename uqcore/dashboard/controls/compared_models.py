"""Choosing the models to set against the selected one."""

from uqcore.dashboard.components.text import paragraph
from uqcore.dashboard.controls.selection import RIVALS, control_row, stored_files
from uqcore.dashboard.state import address
from uqcore.dashboard.state.shared_studies import study_of
from uqcore.present.view import View, with_distinct_colours
from uqcore.present.wording import join_names, model_name
from uqcore.study.study_choice import comparable

_LABELS = ("Compare with", "A third model", "A fourth model")


def choose_compared_models(view: View) -> list[View]:
    """The view and one to three others, by default the best other backbone, or else head."""
    stored = stored_files()
    files = comparable(view.study.file, stored)
    models = {
        f"{file.backbone}:{head}": (file, head) for file in files for head in file.info.tune_nll
    }
    stored_models = set(models)
    del models[f"{view.study.backbone}:{view.calibration}"]
    names = {key: model_name(file.backbone, head) for key, (file, head) in models.items()}
    ranks = {
        key: (file.backbone == view.study.backbone, file.info.tune_nll[head])
        for key, (file, head) in models.items()
    }
    chosen: list[str] = []
    with control_row("controls-rivals"):
        for label, name in zip(_LABELS, RIVALS, strict=True):
            options = [key for key in models if key not in chosen]
            choice = address.selectbox(
                label,
                name,
                ["", *options] if chosen else options,
                "" if chosen else min(ranks, key=ranks.__getitem__),
                lambda key: names.get(key, "None"),
                valid_elsewhere=stored_models,  # One that has just been chosen in another menu.
            )
            address.replace(name, choice)
            chosen.append(choice)
    if others := [f.backbone for f in stored if f.dataset == view.study.dataset and f not in files]:
        paragraph(f"Not offered, as run on other cases or settings: {join_names(others)}.", "note")
    rivals = [
        View(study_of(models[key][0]), models[key][1], view.set_options, by=view.by)
        for key in chosen
        if key
    ]
    return with_distinct_colours([view, *rivals])
