"""One backbone's opinion of a new image."""
