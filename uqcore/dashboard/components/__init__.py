"""Widgets and panels that know nothing of a particular page."""
