"""The address, and what all tabs share."""
