"""A backbone's facts, in words."""

from collections.abc import Sequence

from uqcore.backbones.loading.weights import FOLDER_VARIABLE
from uqcore.backbones.record import BIOMEDICAL, GENERAL, PIXELS, Backbone
from uqcore.present import wording as say

_PURPOSES = {
    GENERAL: "general images",
    BIOMEDICAL: "biomedical images",
    "fundus": "fundus photographs",
    "histology": "histology",
    "chest-xray": "chest X-rays",
}


def purpose(backbone: Backbone) -> str:
    return _PURPOSES.get(backbone.domain) or say.modality_name(backbone.domain)


def about_backbone(backbone: Backbone | None) -> str:
    """One sentence about a study's backbone. An import has none, and gets no sentence."""
    if backbone is None:
        return ""
    title = backbone.title or backbone.name
    if backbone.architecture == PIXELS:
        return f"{backbone.name} is not a trained model: it shows how far colour and layout go."
    size = backbone.million_parameters
    sentence = f"{title} is a model" + (f" of {size:,g} million parameters" if size else "")
    if backbone.undocumented:
        sentence += " with no record of the images that it was trained on"
    else:
        # For a model that has no record of ours, `general` is only the default.
        if backbone.domain != GENERAL or backbone.trained_on != "unknown":
            sentence += f" made for {purpose(backbone)}"
        if backbone.trained_on != "unknown":
            sentence += f", pre-trained on {backbone.trained_on}"
    facts = {"training": backbone.pretraining, "licence": backbone.licence}
    known = [f"; {label}: {fact}" for label, fact in facts.items() if fact != "unknown"]
    return f"{sentence}{''.join(known)}."


def how_to_get(backbone: Backbone) -> str:
    """The step that stands between a user and the weights, if there is one."""
    _, _, step = backbone.access.partition(": ")
    place = f"${FOLDER_VARIABLE}/{backbone.name}/{backbone.file}"
    if backbone.gated:
        return f"Its makers must grant access: {step}, then run `hf auth login`."
    return f"Its weights do not download: {step}, and put the file at {place}." if step else ""


def menu_entry(backbone: Backbone) -> str:
    if backbone.architecture == PIXELS:
        return f"{backbone.name} (colours only, a quick check)"
    size = backbone.million_parameters
    facts = [f"for {purpose(backbone)}"] if backbone.domain != GENERAL else []
    if size:
        facts.append(f"{size:,.0f}M parameters")
    if backbone.gated or not backbone.hub:
        facts.append("needs access" if backbone.gated else "needs your file")
    return f"{backbone.name} ({', '.join(facts) or GENERAL})"


def suggestion(backbones: Sequence[Backbone]) -> str:
    """The backbones' names, grouped by what they were made for."""
    groups: dict[str, list[str]] = {}
    for backbone in backbones:
        groups.setdefault(purpose(backbone), []).append(backbone.name)
    return " ".join(f"Made for {kind}: {', '.join(names)}." for kind, names in groups.items())


def pre_run_note(backbone: Backbone) -> str:
    """What to know of a backbone before choosing it."""
    seen = ", ".join(backbone.has_seen)
    parts = [
        about_backbone(backbone),
        f"Its pre-training held images of {seen}." if seen else "",
        how_to_get(backbone),
        "" if backbone.ran_on_real_weights else "It has been tested on random weights only.",
    ]
    return " ".join(filter(None, parts))
