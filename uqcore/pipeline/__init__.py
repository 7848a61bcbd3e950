"""The only place that wires data, backbones, fitting and the store together."""
