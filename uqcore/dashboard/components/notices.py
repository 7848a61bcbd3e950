"""Messages that may hold users' text. Streamlit's own would read it as Markdown."""

from html import escape

import streamlit as st


def notice(text: str, style: str = "plain") -> None:
    """`style` is that of a `Text` block."""
    role = ' role="alert"' * (style == "warning")
    st.html(f'<p class="uq-text uq-{style}"{role}>{escape(text)}</p>')


def heading(text: str) -> None:
    """Quicker to draw than `st.subheader`, which runs a Markdown parser in the browser."""
    st.html(f'<h3 class="uq-title">{escape(text)}</h3>')
