"""Brings in exports, MemPalace stores and AMCP records."""
