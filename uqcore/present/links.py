"""Actions that change the dashboard's address. The browser follows them by itself."""

from urllib.parse import urlencode

CASE_FILTERS = ("truth", "holds", "size", "outcome", "patient", "file", "set", "differ")
CASE_POSITION = ("page", "case")


def link(path: str, /, **changes: object) -> str:
    """A page's path with the parameters that change. An empty one is removed, and the rest stay."""
    return f"{path}?{urlencode(changes)}"


def cases_link(**filters: object) -> str:
    """The Cases page with these filters and no others."""
    return link("cases", **dict.fromkeys((*CASE_FILTERS, *CASE_POSITION), "") | filters)
