"""Cells that list several findings, and how to tell them from classes with long names."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

from uqcore.data.spelling import class_key
from uqcore.data.tables.finding_names import means_no_finding, names_a_finding

_BRACKETED = re.compile(r"(?s)\[.*\]|\{.*\}|\(\s*(['\"].*)?\)")
_ENTRY = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,;|]+))""")
_PLAIN = (r"\|", ";", r"\n")
_COMMA = r"[,，、](?![^(]*\))"
_ALSO_IN_NAMES = (_COMMA, r"\+", "&", r"(?i)\sand\s", "/")
"""As in 'Carcinoma, ductal', 'Gleason 3+4' and 'Pneumonia/Viral'."""
_SPACE = " "


def split_lists(cells: Sequence[str]) -> list[list[str]]:
    """The entries of each cell, where the column is known to hold findings.

    A sign that names may hold too parts them only where the pieces are also seen apart.
    """
    lists = [_bracketed(cell) or _entries([] if _is_bracketed(cell) else [cell]) for cell in cells]
    if any(map(_is_bracketed, cells)):
        return lists
    for separator in _PLAIN:
        lists = _split_at(separator, lists)
    for separator in (*_ALSO_IN_NAMES, _SPACE):
        entries = {entry for cell in lists for entry in cell}
        unsplit = all(len(cell) < 2 for cell in lists)
        if _combines(separator, entries) or (unsplit and _is_only_sign(separator, entries)):
            lists = _split_at(separator, lists)
    return lists


def holds_lists(cells: Iterable[str]) -> Literal["yes", "maybe", "no"]:
    """Whether a column of labels lists findings, or else holds one class for each row."""
    texts = set(cells) - {""}
    if texts and all(map(_is_bracketed, texts)):
        lists = [_bracketed(text) for text in texts]
        one_hot = all(set(entries) <= {"0", "1"} and entries[1:] for entries in lists)
        return "no" if one_hot or all(len(entries) == 1 for entries in lists) else "yes"
    for separator in _PLAIN:
        if _pieces_recur(separator, texts):
            if _combines(separator, texts) or _interchange(separator, texts):
                return "yes"
            # 'tumour|low' and 'tumour|high' beside 'normal' are a class and its kinds.
            names = {piece for pieces in _pieces(separator, texts) for piece in pieces}
            named = all(names_a_finding(name) or means_no_finding(name) for name in names)
            return "yes" if named and any(map(means_no_finding, texts)) else "maybe"
    texts = set(map(class_key, texts))  # '2,0' is the number 2.
    for separator in _ALSO_IN_NAMES:
        if _combines(separator, texts):
            return "maybe" if _may_be_borderline(separator, texts) else "yes"
    if _combines(_SPACE, texts) > 1:
        return "maybe"
    return "maybe" if any(_interchange(sign, texts) for sign in (_COMMA, r"\+", "/")) else "no"


def most_joined(cells: Iterable[str]) -> str:
    """The cell that looks most like a list, to quote."""
    return max(sorted(cells), key=lambda text: sum(not c.isalnum() for c in text))


def _combines(separator: str, texts: set[str]) -> int:
    """How many cells join names that also stand alone, or 0 if most joined cells do not."""
    split = _pieces(separator, texts)
    alone = {pieces[0] for pieces in split if len(pieces) == 1}
    joined = [set(pieces) for pieces in split if pieces[1:]]
    combinations = sum(len(pieces & alone) > 1 for pieces in joined)
    return combinations if 2 * combinations >= len(joined) else 0


def _may_be_borderline(separator: str, texts: set[str]) -> bool:
    """Whether the joined cells only chain neighbours, as 'mild/moderate' and 'moderate/severe'."""
    joined = {frozenset(pieces) for pieces in _pieces(separator, texts) if pieces[1:]}
    names = set().union(*joined)
    if all(map(names_a_finding, names)) or (separator == _COMMA and not "".join(names).isdigit()):
        return False
    return len(joined) < len(names) and all(len(pieces) == 2 for pieces in joined)


def _interchange(separator: str, texts: set[str]) -> bool:
    """Whether a word leads one cell and follows in another, as no path of a hierarchy does."""
    split = _pieces(separator, texts)
    leading = {pieces[0] for pieces in split}
    following = {piece for pieces in split for piece in pieces[1:]}
    return any(not re.search(r"\d", piece) for piece in leading & following)


def _pieces_recur(separator: str, texts: set[str]) -> bool:
    """Whether a piece of a joined cell is in other cells too, and is no affix that all share."""
    split = _pieces(separator, texts)
    counts = Counter(piece for pieces in split for piece in set(pieces))
    if len(set(map(len, split))) == 1:
        return len(split[0]) > 1 and any(1 < count < len(split) for count in counts.values())
    return any(counts[piece] > 1 for pieces in split if pieces[1:] for piece in pieces)


def _is_only_sign(separator: str, texts: set[str]) -> bool:
    """Whether a column that no plainer sign has parted must be parted at this one."""
    if separator == _SPACE:
        return all(re.fullmatch(r"[\d ]+", text) for text in texts)
    return _interchange(separator, texts) or (
        separator in (_COMMA, r"\+") and _pieces_recur(separator, texts)
    )


def _pieces(separator: str, texts: set[str]) -> list[tuple[str, ...]]:
    split = {tuple(_entries(re.split(separator, text.casefold()))) for text in texts}
    return [tuple(class_key(piece).strip("? ") for piece in pieces) for pieces in split if pieces]


def _split_at(separator: str, lists: list[list[str]]) -> list[list[str]]:
    return [
        _entries(piece for entry in cell for piece in re.split(separator, entry)) for cell in lists
    ]


def _is_bracketed(cell: str) -> bool:
    return bool(_BRACKETED.fullmatch(cell))


def _bracketed(cell: str) -> list[str]:
    """The entries of a list as JSON, Python or NumPy writes it, or none for any other text."""
    if not _is_bracketed(cell):
        return []
    inside = cell[1:-1]
    if re.fullmatch(r"[\d\s]+", inside):
        return inside.split()
    return _entries("".join(groups) for groups in _ENTRY.findall(inside))


def _entries(pieces: Iterable[str]) -> list[str]:
    return [entry for piece in pieces if (entry := piece.strip())]
