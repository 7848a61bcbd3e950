"""Output to a stream whose encoding lacks some of our signs."""

import codecs
import io
import sys

_SPELLINGS = {"α": "alpha", "ε": "epsilon", "λ": "lambda", "≥": ">=", "≤": "<=", "−": "-"}


def tolerate_narrow_encodings() -> None:
    """Spells out what a stream cannot encode. On Windows a pipe is cp1252, which has no α."""
    codecs.register_error("spell-out", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell-out")


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(str.maketrans(_SPELLINGS))
    return text.encode("ascii", "backslashreplace").decode(), error.end
