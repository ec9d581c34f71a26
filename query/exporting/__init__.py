"""Writes a store out as JSONL, AMCP records or Markdown."""
