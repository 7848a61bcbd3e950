"""The kinds of image. Any other word is kept as the user gives it."""

import re

from uqcore.data.spelling import alphanumeric_key

OTHER = "other"
_WORDS = {
    "fundus": "fundus|retina|retinal",
    "histology": "histo|histology|histopathology|pathology",
    "chest-xray": "cxr|xray|xrays|chest|chestxray",
}
MODALITIES = tuple(_WORDS)


def modality_named(word: str) -> str:
    """The modality that a word such as 'CXR' means, or else the word itself."""
    known = (name for name, words in _WORDS.items() if re.fullmatch(words, alphanumeric_key(word)))
    return next(known, word.strip().casefold() or OTHER)


def guess_modality(dataset: str) -> str:
    """The modality that a word in the data set's name gives, as in `cxr-kermany`."""
    guesses = {modality_named(word) for word in re.split(r"[\W_]+", dataset)} & set(MODALITIES)
    return guesses.pop() if len(guesses) == 1 else OTHER
