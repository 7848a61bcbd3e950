"""CSV and Excel tables, as people save them."""
