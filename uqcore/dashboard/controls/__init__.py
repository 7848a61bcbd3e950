"""The controls that choose what a page shows."""
