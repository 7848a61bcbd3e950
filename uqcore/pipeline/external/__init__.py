"""External validation: a study at another site."""
