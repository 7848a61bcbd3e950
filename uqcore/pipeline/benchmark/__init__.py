"""Running grids of backbones and data sets."""
