"""Running a network on batches of pixels."""
