"""A study's prediction sets."""
