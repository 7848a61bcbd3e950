"""Errors on a page. The pipeline's name flags and paths, and here name the page's own controls."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from uqcore.dashboard.auth.permissions import data_root
from uqcore.dashboard.components.text import paragraph
from uqcore.errors import UserError
from uqcore.store.cache import Cache
from uqcore.store.study_file import UnreadableStudy

_REWORDINGS = {
    r"Say --patient-column .*": "Choose it as the patient column, or 'No such column'.",
    r"Give --\w+-column, one of: .*": "Choose it below.",
    r"(Name|Give) the right one with --[\w-]+": "Choose the right one below",
    r"give a table with --labels": "add a CSV or Excel table of image names and labels",
    r"(ignore the column with )--split-column none": "choose 'No such column' as the split column",
    r"Add --replace to overwrite it, or choose another --name": "Remove it first, or add it anew",
    r"name the right column with --label-column": "choose a table's label column",
    r"Check the path\.$": "Choose another.",
    r"--(\w+)-column": r"the choice of \1 column",
    r"--labels": "the choice of labels table",
}


def in_page_words(message: str) -> str:
    uploads = re.escape(str(Cache.at().root / "uploads"))
    message = re.sub(uploads + r"\S*[^\s.,:]", "the upload", message)
    if root := data_root():
        message = message.replace(f"{root}/", "")
    for pattern, words in _REWORDINGS.items():
        message = re.sub(pattern, words, message)
    return message


@contextmanager
def show_user_errors() -> Iterator[None]:
    """Shows a `UserError` that ends the block, so that the rest of the page is still drawn."""
    try:
        yield
    except UserError as error:
        paragraph(in_page_words(str(error)), "warning")


@contextmanager
def rerun_if_studies_change() -> Iterator[None]:
    """Draws the page again if a study is removed, rerun or found damaged in the block."""
    cache = Cache.at()
    before, _ = cache.readable()
    try:
        yield
    except UnreadableStudy:
        if cache.readable(thorough=True)[0] != before:
            st.rerun()
        raise
