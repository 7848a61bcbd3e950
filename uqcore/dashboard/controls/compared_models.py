"""Choosing the models to set against the selected one."""

from uqcore.dashboard.components.notices import notice
from uqcore.dashboard.controls.selection import RIVALS, control_row, stored_files
from uqcore.dashboard.state import address
from uqcore.dashboard.state.shared_studies import study_of
from uqcore.present.view import View, with_distinct_colours
from uqcore.present.wording import in_words, model_name
from uqcore.study.study import comparable

_LABELS = ("Compare with", "A third model", "A fourth model")


def with_rivals(view: View) -> list[View]:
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
    row, chosen = control_row("controls-rivals"), list[str]()
    for label, name in zip(_LABELS, RIVALS, strict=True):
        options = [""] * bool(chosen) + [key for key in models if key not in chosen]
        default = "" if chosen else min(ranks, key=ranks.__getitem__)
        with row:
            chosen.append(
                address.choose(
                    label,
                    name,
                    options,
                    default,
                    lambda key: names.get(key, "None"),
                    known=stored_models,  # A model that has just been chosen in another menu.
                )
            )
        address.show(name, chosen[-1])
    if apart := [f.backbone for f in stored if f.dataset == view.study.dataset and f not in files]:
        notice(f"Not offered, as run on other cases or settings: {in_words(apart)}.", "note")
    rivals = [
        View(study_of(models[key][0]), models[key][1], view.set_options, by=view.by)
        for key in chosen
        if key
    ]
    return with_distinct_colours([view, *rivals])
