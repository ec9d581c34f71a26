"""A local, verbatim memory for AI assistants."""
