"""A study's results as plain data."""
