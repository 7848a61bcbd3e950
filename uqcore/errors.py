"""The one error that users are meant to see."""

from collections.abc import Iterable
from itertools import islice

from uqcore.notices import Notice


class UserError(ValueError):
    """A mistake that the user can mend. The message gives the cause and the remedy.

    Made from a `Notice`, it keeps the two apart, so that a page can offer a remedy of its own.
    """

    def __init__(self, message: Notice | str = "") -> None:
        self.notice = Notice.of(message)
        super().__init__(message if isinstance(message, str) else message.text())


def listing(names: Iterable[object], limit: int = 12) -> str:
    """The first `limit` names, joined for a message."""
    shown = [str(name) for name in islice(names, limit + 1)]
    return ", ".join(shown[:limit]) + (", ..." if len(shown) > limit else "")


def for_terminal(message: object) -> str:
    """The message without control characters, by which a user's text could steer a terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in str(message))


def unknown(kind: str, name: object, choices: Iterable[object]) -> UserError:
    """The error for a name that is none of the choices."""
    return UserError(f"There is no {kind} '{name}'. Choose from: {listing(choices, 40)}.")
