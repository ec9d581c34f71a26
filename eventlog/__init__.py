"""The append-only log: events, segments, append, read, compact and verify."""
