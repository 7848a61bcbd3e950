"""Linear probes and the recipes that calibrate them."""
