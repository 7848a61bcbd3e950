"""Frozen models. Records and preprocessing need no torch; loading and the engine do."""
