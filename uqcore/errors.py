"""The one error that users are meant to see."""

from collections.abc import Iterable
from itertools import islice


class UserError(ValueError):
    """A mistake that the user can mend. The message gives the cause and the remedy."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short where there are many."""
    shown = [str(name) for name in islice(names, most + 1)]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def for_terminal(message: object) -> str:
    """An escape code in a user's name must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else " " for c in str(message))


def unknown(kind: str, name: object, choices: Iterable[object]) -> UserError:
    return UserError(f"There is no {kind} '{name}'. Choose from: {listing(choices, 40)}.")
