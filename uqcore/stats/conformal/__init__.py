"""Conformal scores, p-values and what their sets cover."""
