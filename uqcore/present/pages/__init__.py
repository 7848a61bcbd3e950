"""The content of each page, as blocks."""
