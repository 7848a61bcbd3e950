"""A study at another site."""
