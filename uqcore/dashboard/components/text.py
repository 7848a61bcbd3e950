"""Drawing escaped text, since Streamlit's text elements would read users' names as Markdown."""

from html import escape

import streamlit as st


def paragraph(text: str, style: str = "plain") -> None:
    """Draws a paragraph in one of the styles of a `Text` block."""
    role = ' role="alert"' if style == "warning" else ""
    st.html(f'<p class="uq-text uq-{style}"{role}>{escape(text)}</p>')


def heading(text: str) -> None:
    """Draws a heading, sooner than `st.subheader` with its Markdown parser would."""
    st.html(f'<h3 class="uq-title">{escape(text)}</h3>')
