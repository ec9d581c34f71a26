"""Propose facts from what was said."""
