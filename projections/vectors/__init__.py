"""Vectors by text hash: the embedding cache and the nearest-neighbour graph over it."""
