"""Texts, ids and bitemporal state in SQLite. The text and vector indexes follow it."""
