"""The check of this machine behind `uqcore doctor`."""
