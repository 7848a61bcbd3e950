"""The functions and classes that `import uqcore` offers, beside the pure statistics."""
