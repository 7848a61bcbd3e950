"""Published data sets, and how to fetch and read them."""
