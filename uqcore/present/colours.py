"""One colour for each backbone, from palettes made for colour-blind readers (Okabe-Ito, Tol)."""

from uqcore.backbones.catalogue import BACKBONES
from uqcore.store.cache import Cache

GREY = "#8a8f98"
_PALETTE = (
    "#1a7fc1",
    "#009e73",
    "#e69f00",
    "#cc79a7",
    "#d55e00",
    "#56b4e9",
    "#999933",
    "#aa4499",
    "#7766cc",
    "#44aa99",
)


def backbone_colours(cache: Cache) -> dict[str, str]:
    """Each takes its place in the catalogue, or the next one that is free in this cache."""
    places = {name: place for place, name in enumerate(BACKBONES)}
    names = {file.backbone for file in cache.files()}
    colours: dict[str, str] = {}
    for name in sorted(names, key=lambda name: (places.get(name, len(places)), name)):
        start = places.get(name, len(places)) % len(_PALETTE)
        wheel = _PALETTE[start:] + _PALETTE[:start]
        colours[name] = min(wheel, key=list(colours.values()).count)
    return colours


def spare_colour(taken: list[str]) -> str:
    """The colour that is least used, and of those the furthest from the default blue."""
    return min(_PALETTE[2:] + _PALETTE[:2], key=taken.count)
