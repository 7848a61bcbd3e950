"""Studies from imported features or outputs."""
