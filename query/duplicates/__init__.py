"""Texts that say the same: finding them, and the marks that group them."""
