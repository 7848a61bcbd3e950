"""What a run says of a model that may have trained on its cases."""

from uqcore.backbones.lookup import may_have_seen_data, notes_on
from uqcore.backbones.record import Backbone
from uqcore.data.source import Source
from uqcore.data.splits import has_held_out_split
from uqcore.errors import UserError
from uqcore.notices import Notice
from uqcore.pipeline.config import RunConfig


def notes_and_warnings(
    backbone: Backbone, source: Source, config: RunConfig
) -> tuple[list[str], list[Notice]]:
    """Notes and warnings. A model that may have trained on the held-out cases is refused."""
    notes, warnings = list(notes_on(backbone)), []
    if may_have_seen_data(backbone):
        if config.unseen:
            notes.append(stated_unseen_note(backbone.name))
        elif not has_held_out_split(source):
            raise possible_leak_error(backbone.name, source.name)
        elif config.folds and (source.cases["split"] == "train").any():
            raise trained_on_folds_error(backbone.name, source.name)
        elif (source.cases.query("role == 'tune'")["split"] == "train").any():
            warnings.append(tuned_on_training_warning(backbone.name))
    if source.known_as and source.known_as in backbone.has_seen:
        summary = (
            f"{backbone.name} was pre-trained on {source.known_as}, which may include "
            "these test images. Its figures here may be better than on new images"
        )
        warnings.append(Notice("pre-trained-on-data", summary))
    return notes, warnings


def possible_leak_error(model: str, dataset: str) -> UserError:
    cause = (
        f"{model} may have trained on these very cases, and '{dataset}' has no split to say which "
        "were held out"
    )
    remedy = (
        "Add a split column (train, val, test) or split folders, or give --unseen to state that "
        "it saw none of them."
    )
    return UserError(Notice("may-have-seen", cause, remedy, option="unseen"))


def trained_on_folds_error(model: str, dataset: str) -> UserError:
    cause = (
        f"With folds every case of '{dataset}' is tested, and {model} may have trained on those of "
        "its train split"
    )
    remedy = (
        "Keep that split by leaving out --folds, give only the other cases, or give --unseen to "
        "state that it saw none of them."
    )
    return UserError(Notice("trained-on-folds", cause, remedy, option="folds"))


def stated_unseen_note(model: str) -> str:
    return f"The run stated (--unseen) that {model} never trained on these cases."


def tuned_on_training_warning(model: str) -> Notice:
    return Notice(
        "tuned-on-training",
        f"The tuning cases are of the train split, which {model} may have learnt by heart. Its "
        "calibration may then be overconfident, and recommended without merit",
        "Coverage is unaffected. A val split mends this.",
    )
