"""The cache: the only code that knows SQL or where files lie."""
