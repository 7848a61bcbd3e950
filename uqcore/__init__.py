"""uqcore: how far a medical image model can be trusted."""
