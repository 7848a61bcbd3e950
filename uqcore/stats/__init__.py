"""Pure functions of arrays. Nothing here reads a file or imports torch."""
