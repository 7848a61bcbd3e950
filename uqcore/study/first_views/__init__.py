"""Stored results: what the first pages of a large study need, and a small study's report."""
