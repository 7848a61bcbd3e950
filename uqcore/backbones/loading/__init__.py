"""From a backbone's record to a network with its weights."""
