"""Turns what a writer means into assertions and invalidations over explicit ranges."""
