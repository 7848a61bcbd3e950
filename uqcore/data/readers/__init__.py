"""A reader for each layout of labelled images."""
