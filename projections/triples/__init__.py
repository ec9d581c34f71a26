"""The temporal knowledge graph: fact events, indexed, and folded into intervals."""
