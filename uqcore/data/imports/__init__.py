"""Tables of features or of a model's outputs."""
