"""From a source to a stored study."""
