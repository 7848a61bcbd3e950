"""The printable report, its figures and its tables."""
