"""Filling the cache with embeddings."""
