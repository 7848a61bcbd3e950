"""Blocks on paper: the HTML report, figures and tables. Only `drawing` imports Matplotlib."""
